# The tests and the linters. Other rules.mk files add to these lists:
#   TEST_PROGRAMS   what the end-to-end tests need built
#   TEST_TARGETS    further parts of `make test`
#   LINT_TARGETS    further parts of `make lint`
#   GENERATED       headers that clang-tidy needs

# Debian's own, which has pytest.
PYTHON ?= /usr/bin/python3
# End-to-end tests that run at once; 0 for no workers.
TEST_JOBS ?= 2

.PHONY: test test-programs jdks test-e2e lint lint-shell lint-format lint-tidy lint-python format
test: test-unit test-e2e $(TEST_TARGETS)

test-programs: $(PROGRAM) $(TEST_PROGRAMS) $(UNIT_PROGRAMS)

# Under sudo the program would make its files as a user who cannot enter the tests' folders.
test-unit $(TEST_TARGETS): export SUDO_UID :=

test-e2e: $(PROGRAM) $(TEST_PROGRAMS)
	BUILD=$(abspath $(BUILD)) $(PYTHON) -m pytest tests/e2e -n $(TEST_JOBS) $(PYTEST_FLAGS)

# The JDKs that the system lacks, from conda-forge.
JDKS ?= $(abspath $(BUILD))/jdks
JDK_VERSIONS := 8 11 17 21 25
export JDKS

jdks:
	@for version in $(JDK_VERSIONS); do \
		test -x $(JDKS)/$$version/bin/javac && continue; \
		test -x /usr/lib/jvm/java-$$version-openjdk-amd64/bin/javac && continue; \
		conda=$$(command -v micromamba || command -v mamba || command -v conda) || { \
			echo "make jdks needs micromamba, mamba or conda on the PATH" >&2; exit 1; }; \
		echo "Fetching JDK $$version into $(JDKS)/$$version"; \
		$$conda create -q -y -p $(JDKS)/$$version -c conda-forge openjdk=$$version || exit 1; \
	done

C_FILES := $(sort $(shell find bpf collector jvmagent symbolizer tests -name '*.[ch]' \
	-not -path '*/node_modules/*'))
TIDY_FILES ?= $(filter %.c,$(C_FILES))
TIDY_FLAGS = $(SOURCE_FLAGS) $(JNI_INCLUDES) -DBUILD_FOLDER='"$(BUILD)"'

lint: lint-shell lint-format lint-tidy lint-python $(LINT_TARGETS)

lint-format:
	clang-format --dry-run --Werror $(C_FILES)

lint-tidy: $(TIDY_FILES:%=$(BUILD)/tidy/%.ok)

$(BUILD)/tidy/%.ok: % .clang-tidy $(filter %.h,$(C_FILES)) | $(GENERATED)
	@mkdir -p $(@D)
	@echo clang-tidy $<
	@clang-tidy --quiet $< -- $(TIDY_FLAGS) >$@.log 2>&1 || { cat $@.log; exit 1; }
	@touch $@

lint-shell:
	shellcheck .ci/run $(shell find packaging tests -name '*.sh' -not -path '*/node_modules/*')

lint-python:
	$(PYTHON) -m flake8 tests

format:
	clang-format -i $(C_FILES)
