# make_recording writes recordings whose content a test chooses.

TEST_PROGRAMS += $(BUILD)/make_recording

$(BUILD)/make_recording: $(BUILD)/objects/tests/synthetic/make_recording.o \
	$(filter $(BUILD)/objects/symbolizer/%,$(OBJECTS))
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LDLIBS)

-include $(BUILD)/objects/tests/synthetic/make_recording.d
