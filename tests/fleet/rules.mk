# The sender of --push as a program of its own, so that it can be tested without recording.

TEST_PROGRAMS += $(BUILD)/push-driver

$(BUILD)/push-driver: $(BUILD)/objects/tests/fleet/push_driver.o $(filter-out %/main.o,$(OBJECTS))
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LDLIBS)

-include $(BUILD)/objects/tests/fleet/push_driver.d
