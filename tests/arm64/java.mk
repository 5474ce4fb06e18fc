# What the tests of Java stacks add to the guest.

ARM64_WORKLOADS += $(ARM64)/stepper $(ARM64)/test_hotspot_code

ifeq ($(CPU),aarch64)
$(BUILD)/stepper: $(BUILD)/objects/tests/arm64/stepper.o $(filter-out %/cli/main.o,$(OBJECTS))
	$(CC) $(CFLAGS) $(LDFLAGS) -s -o $@ $^ $(LDLIBS)

$(BUILD)/test_hotspot_code: tests/arm64/hotspot_code.S $(patsubst %.c,$(BUILD)/objects/%.o, \
		tests/arm64/test_hotspot_code.c symbolizer/arch/lookahead.c \
		$(addprefix $(CPU_FOLDER)/,lookahead.c instruction.c java_code.c agent/frame.c))
	$(CC) $(LDFLAGS) -s -o $@ $^ -Wl,-rpath,/workloads -lcmocka

-include $(BUILD)/objects/tests/arm64/stepper.d $(BUILD)/objects/tests/arm64/test_hotspot_code.d
endif
