TEST_PROGRAMS += $(BUILD)/print_replay

$(BUILD)/print_replay: $(BUILD)/objects/tests/replay/print_replay.o \
	$(BUILD)/objects/tests/replay/replay.o \
	$(filter-out %/cli/main.o,$(OBJECTS))
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LDLIBS)

-include $(BUILD)/objects/tests/replay/print_replay.d $(BUILD)/objects/tests/replay/replay.d
