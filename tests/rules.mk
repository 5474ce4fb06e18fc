# The tests and the linters. Other rules.mk files add to these lists:
#   TEST_PROGRAMS   what the end-to-end tests need built
#   TEST_TARGETS    further parts of `make test`
#   LINT_TARGETS    further parts of `make lint`
#   GENERATED       headers that clang-tidy needs

# Debian's own, which has pytest.
PYTHON ?= /usr/bin/python3

.PHONY: test test-e2e lint lint-format lint-tidy lint-python format
test: test-unit test-e2e $(TEST_TARGETS)

test-e2e: $(PROGRAM) $(TEST_PROGRAMS)
	BUILD=$(abspath $(BUILD)) $(PYTHON) -m pytest tests/e2e $(PYTEST_FLAGS)

C_FILES := $(sort $(shell find bpf collector jvmagent symbolizer tests -name '*.[ch]' \
	-not -path '*/node_modules/*'))
TIDY_FILES ?= $(filter %.c,$(C_FILES))
TIDY_FLAGS = $(SOURCE_FLAGS) $(JNI_INCLUDES) -DBUILD_FOLDER='"$(BUILD)"'

lint: lint-format lint-tidy lint-python $(LINT_TARGETS)

lint-format:
	clang-format --dry-run --Werror $(C_FILES)

lint-tidy: $(TIDY_FILES:%=$(BUILD)/tidy/%.ok)

$(BUILD)/tidy/%.ok: % .clang-tidy $(filter %.h,$(C_FILES)) | $(GENERATED)
	@mkdir -p $(@D)
	@echo clang-tidy $<
	@clang-tidy --quiet $< -- $(TIDY_FLAGS) >$@.log 2>&1 || { cat $@.log; exit 1; }
	@touch $@

lint-python:
	$(PYTHON) -m flake8 tests

format:
	clang-format -i $(C_FILES)
