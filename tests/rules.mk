# The tests and the linters. Other rules.mk files add to these lists:
#   TEST_PROGRAMS   what the end-to-end tests need built
#   TEST_TARGETS    further parts of `make test`
#   LINT_TARGETS    further parts of `make lint`
#   GENERATED       headers that clang-tidy needs

# Debian's own, which has pytest.
PYTHON ?= /usr/bin/python3
# End-to-end tests that run at once; 0 for no workers.
TEST_JOBS ?= 2

# No test asks a server for debug files, unless it has started that server itself.
unexport DEBUGINFOD_URLS

END_TO_END = BUILD=$(abspath $(BUILD)) $(PYTHON) -m pytest tests/e2e -n $(TEST_JOBS) $(PYTEST_FLAGS)

.PHONY: test test-programs jdks test-e2e quick test-outside test-more-jdks
.PHONY: lint lint-shell lint-format lint-cpu lint-includes lint-tidy lint-python format
test: test-unit test-e2e $(TEST_TARGETS)

test-programs: $(PROGRAM) $(TEST_PROGRAMS) $(UNIT_PROGRAMS)

# Under sudo the program would make its files as a user who cannot enter the tests' folders.
test-unit $(TEST_TARGETS): export SUDO_UID :=

test-e2e: $(PROGRAM) $(TEST_PROGRAMS)
	$(END_TO_END)

quick: test-unit $(PROGRAM) $(TEST_PROGRAMS)
	$(END_TO_END) -m '(quick or threaded) and not outside' --one-jdk

# With CI set, a variable that is missing is an error.
test-outside: $(PROGRAM) $(TEST_PROGRAMS) $(BUILD)/unit/test_jfr
	$(if $(PROFILE_CORPUS),$(BUILD)/unit/test_jfr $(PROFILE_CORPUS))
	$(END_TO_END) -m outside

# The JDKs that the system lacks, from conda-forge, and two early updates for their faults.
JDKS ?= $(abspath $(BUILD))/jdks
JDK_VERSIONS := 8 11 17 21 25 old/8.0.192 old/11.0.1
export JDKS

jdks:
	@for version in $(JDK_VERSIONS); do \
		test -x $(JDKS)/$$version/bin/javac && continue; \
		test -x /usr/lib/jvm/java-$$version-openjdk-amd64/bin/javac && continue; \
		conda=$$(command -v micromamba || command -v mamba || command -v conda) || { \
			echo "make jdks needs micromamba, mamba or conda on the PATH" >&2; exit 1; }; \
		echo "Fetching JDK $$version into $(JDKS)/$$version"; \
		$$conda create -q -y -p $(JDKS)/$$version -c conda-forge \
			$$(case $$version in old/*) echo --no-deps;; esac) openjdk=$${version#old/} || exit 1; \
	done

# The releases between 21 and 25. They have a folder of their own, or `make test` would find them.
MORE_JDKS ?= $(abspath $(BUILD))/more-jdks
MORE_JDK_VERSIONS ?= 22 23 24

test-more-jdks: $(PROGRAM) $(TEST_PROGRAMS)
	$(MAKE) jdks JDKS=$(MORE_JDKS) JDK_VERSIONS='$(MORE_JDK_VERSIONS)'
	JDKS=$(MORE_JDKS) $(END_TO_END) --exhaustive $(MORE_JDK_VERSIONS:%=--jdk=%)

C_FILES := $(sort $(shell find bpf collector jvmagent symbolizer tests -name '*.[ch]' \
	-not -path '*/node_modules/*'))
# Another CPU's files are checked by a cross-build's `lint-tidy`.
OTHER_CPUS := $(filter-out $(CPU_FOLDER)/%,$(wildcard symbolizer/arch/*/)) \
	$(if $(filter x86_64,$(CPU)),tests/arm64/)
TIDY_FILES ?= $(filter-out $(OTHER_CPUS:=%),$(filter %.c,$(C_FILES)))
# How many steps the analyzer explores in one function. Nearly all of the linters' time goes there.
TIDY_STEPS ?= 225000
# The compiler checks attributes, and knows some that clang does not.
TIDY_FLAGS = --target=$(shell $(CC) -dumpmachine) $(SOURCE_FLAGS) $(CPPFLAGS) \
	-Wno-unknown-attributes $(JNI_INCLUDES) -DBUILD_FOLDER='"$(BUILD)"' \
	-Xclang -analyzer-config -Xclang max-nodes=$(TIDY_STEPS)

lint: lint-shell lint-format lint-cpu lint-includes lint-tidy lint-python $(LINT_TARGETS)

lint-format:
	clang-format --dry-run --Werror $(C_FILES)

lint-cpu:
	tests/lint/cpu_leaks.sh

lint-includes:
	$(PYTHON) tests/lint/includes.py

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
