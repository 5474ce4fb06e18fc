# Each NAME_driver.c makes one part of the collector a program of its own, NAME-driver, so that it
# can be tested against the real thing without a recording.

DRIVER_SOURCES := $(wildcard tests/drivers/*_driver.c)
TEST_PROGRAMS += $(DRIVER_SOURCES:tests/drivers/%_driver.c=$(BUILD)/%-driver)

$(BUILD)/%-driver: $(BUILD)/objects/tests/drivers/%_driver.o $(filter-out %/main.o,$(OBJECTS))
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LDLIBS)

-include $(DRIVER_SOURCES:%.c=$(BUILD)/objects/%.d)
