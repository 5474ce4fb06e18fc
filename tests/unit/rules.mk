# Each test_*.c is a cmocka program, built with ASan and UBSan. Other C files here are shared helpers.

SANITIZERS := -O1 -g -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer
UNIT_SOURCES := $(wildcard tests/unit/test_*.c)
UNIT_HELPERS := $(filter-out $(UNIT_SOURCES),$(wildcard tests/unit/*.c)) tests/replay/replay.c
UNIT_PROGRAMS := $(UNIT_SOURCES:tests/unit/%.c=$(BUILD)/unit/%)
AGENT_PARTS := $(wildcard $(CPU_FOLDER)/agent/*.c)
SANITIZED := $(patsubst %.c,$(BUILD)/sanitized/%.o,$(filter-out %/main.c,$(SOURCES)))

$(BUILD)/sanitized/%.o: %.c
	@mkdir -p $(@D)
	$(COMPILE) $(SANITIZERS) -DBUILD_FOLDER='"$(BUILD)"' -c -o $@ $<

$(BUILD)/sanitized/all.a: $(SANITIZED) \
	$(patsubst %.c,$(BUILD)/sanitized/%.o,$(UNIT_HELPERS) $(AGENT_PARTS))
	@rm -f $@
	@$(AR) rcsT $@ $^

$(BUILD)/unit/%: $(BUILD)/sanitized/tests/unit/%.o $(BUILD)/sanitized/all.a
	@mkdir -p $(@D)
	$(CC) $(SANITIZERS) -o $@ $< $(BUILD)/sanitized/all.a -lcmocka $(LDLIBS)

.PHONY: test-unit
test-unit: $(UNIT_PROGRAMS)
	@printf '%s\n' $(UNIT_PROGRAMS) | xargs -n 1 -P 2 \
		sh -c '"$$0" >"$$0.log" 2>&1; status=$$?; cat "$$0.log"; test $$status = 0'

-include $(SANITIZED:.o=.d) \
	$(patsubst %.c,$(BUILD)/sanitized/%.d,$(UNIT_SOURCES) $(UNIT_HELPERS) $(AGENT_PARTS))
