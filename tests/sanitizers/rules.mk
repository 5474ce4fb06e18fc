# End-to-end tests of the whole program, built with sanitizers.
#   make test-asan   the tests of `make quick`, under ASan and UBSan
#   make test-tsan   the tests that are marked `threaded`, under TSan
# Reports go to files, since a recorder in the background has no exit status for a test to see.

FINDINGS = $(abspath $(BUILD))/findings/$@
RACING := $(SOURCES:%.c=$(BUILD)/racing/%.o)

$(BUILD)/asprof-sys-asan: $(SOURCES:%.c=$(BUILD)/sanitized/%.o)
	$(CC) $(SANITIZERS) -o $@ $^ $(LDLIBS)

# TSan cannot follow a fence. The only one orders reads of what the agent writes, which it never sees.
$(BUILD)/racing/%.o: %.c
	@mkdir -p $(@D)
	$(COMPILE) -O1 -g1 -fsanitize=thread -Wno-tsan -c -o $@ $<

$(BUILD)/asprof-sys-tsan: $(RACING)
	$(CC) -fsanitize=thread -o $@ $^ $(LDLIBS)

.PHONY: test-asan test-tsan
test-asan: MARK := quick or threaded
test-tsan: MARK := threaded
test-asan test-tsan: test-%: $(BUILD)/asprof-sys-% $(TEST_PROGRAMS)
	@rm -rf $(FINDINGS) && mkdir -p $(FINDINGS)
	$(foreach name,ASAN UBSAN TSAN,$(name)_OPTIONS=log_path=$(FINDINGS)/report) \
		ASPROF=$(abspath $<) $(END_TO_END) -m '($(MARK)) and not outside' --one-jdk; \
		status=$$?; ! grep -rh '' $(FINDINGS) && exit $$status

-include $(RACING:.o=.d)
