# `make test-arm64` cross-builds, and tests that build in an emulated machine with Debian's kernels
# and JDKs. It needs no root. `make test-arm64-short` is one boot with one JDK.

ARM64_GUEST ?= $(BUILD)/arm64-guest
ARM64_JDKS ?= 11 17 21 25
ARM64_KERNELS ?= 6.12 6.1 6.12-16k
ARM64_DISK := $(ARM64_GUEST)/disk-$(subst $() ,-,$(ARM64_JDKS)).img
ARM64_WORKLOADS := $(addprefix $(ARM64)/workloads/,known_calls allocating native_locks \
	libroundtrip.so) $(ARM64)/test_native_step $(ARM64)/compare_rules \
	$(addprefix $(ARM64)/tags/,otel_service otel_service_whole libotel_descriptor.so libotel_large.so)
ARM64_SUBJECTS := $(addprefix $(ARM64)/symbols/frames-,signed second_key debug_frame dynamic clang \
	no_tables stripped musl)

-include tests/arm64/java.mk

.PHONY: arm64-files test-arm64 test-arm64-short
arm64-files: $(ARM64_DISK) $(ARM64_KERNELS:%=$(ARM64_GUEST)/%/image) $(ARM64_GUEST)/busybox \
		$(ARM64_SYSROOT)/unpacked $(BUILD)/workloads/classes.stamp $(BUILD)/workloads/Portions.class
	+$(ARM64_MAKE) $(addprefix $(ARM64)/,asprof-sys asprof-sys.jar) $(ARM64_WORKLOADS) \
		$(ARM64_SUBJECTS) ARM64_SYSROOT=$(ARM64_SYSROOT)
	tests/arm64/make_initramfs.sh $(ARM64)/initramfs.cpio $(ARM64) $(ARM64_GUEST)/busybox \
		$(BUILD)/workloads tests/arm64/steps.sh $(ARM64_WORKLOADS) \
		$(ARM64_SYSROOT)/usr/lib/aarch64-linux-gnu/libcmocka.so.0

test-arm64: arm64-files $(PROGRAM)
	BUILD=$(abspath $(BUILD)) ARM64_GUEST=$(abspath $(ARM64_GUEST)) ARM64_JDKS='$(ARM64_JDKS)' \
		ARM64_KERNELS='$(ARM64_KERNELS)' PYTHONPATH=tests/e2e \
		$(PYTHON) -m pytest -c tests/e2e/pytest.ini --rootdir tests/arm64 \
		tests/arm64 -n $(TEST_JOBS) --dist loadfile $(PYTEST_FLAGS)

test-arm64-short:
	$(MAKE) test-arm64 ARM64_JDKS=25 ARM64_KERNELS=6.12 TEST_JOBS=0 PYTEST_FLAGS='-m quick'

$(ARM64_GUEST)/disk-%.img:
	@mkdir -p $(@D)
	tests/arm64/make_disk.sh $@ $(subst -, ,$*)

$(ARM64_GUEST)/%/image:
	tests/arm64/fetch_kernel.sh $* $(@D)

$(ARM64_GUEST)/busybox:
	tests/vm/fetch_packages.sh --alone trixie arm64 $@-package busybox-static
	cp $@-package/usr/bin/busybox $@

$(BUILD)/workloads/Portions.class: tests/arm64/Portions.java
	$(JDK)/bin/javac --release 11 -Xlint:all -Werror -g -d $(@D) $<

# The rest is for the cross-build.
ifeq ($(CPU),aarch64)
$(BUILD)/workloads/known_calls: WORKLOAD_FLAGS += -mbranch-protection=standard

# Descriptors are the default here.
$(BUILD)/tags/libotel_descriptor.so: OTEL_FLAGS_descriptor :=
$(BUILD)/tags/libotel_large.so: OTEL_FLAGS_large := -DBALLAST_BYTES=65536

# Sanitizers would make them too slow to emulate.
$(BUILD)/test_%: tests/unit/test_%.c tests/unit/elf_support.c $(filter-out %/cli/main.o,$(OBJECTS))
	$(CC) $(SOURCE_FLAGS) $(CPPFLAGS) -O2 -DBUILD_FOLDER='"$(BUILD)"' $(LDFLAGS) -s -o $@ $^ \
		-Wl,-rpath,/workloads -lcmocka $(LDLIBS)

$(BUILD)/compare_rules: $(BUILD)/objects/tests/arm64/compare_rules.o \
		$(filter-out %/cli/main.o,$(OBJECTS))
	$(CC) $(LDFLAGS) -s -o $@ $^ $(LDLIBS)

-include $(BUILD)/objects/tests/arm64/compare_rules.d

MUSL = $(ARM64_SYSROOT)/usr/lib/aarch64-linux-musl
arm64_signed = $(CC) -static -mbranch-protection=standard
arm64_second_key = $(CC) -static -mbranch-protection=pac-ret+leaf+b-key -march=armv8.3-a
arm64_debug_frame = $(arm64_signed) -g $(NO_TABLES)
arm64_dynamic = $(CC) -Wl,-z,lazy
arm64_clang = $(CLANG) --target=aarch64-linux-gnu -static -funwind-tables
arm64_no_tables = $(arm64_signed) $(NO_TABLES) -fomit-frame-pointer
arm64_stripped = $(CC) -static -s $(NO_TABLES)
arm64_musl = $(CC) -static -nostdlib -nostdinc -isystem $(subst /lib/,/include/,$(MUSL)) \
	$(addprefix $(MUSL)/,crt1.o crti.o crtn.o)
arm64_musl_libraries = $(MUSL)/libc.a -lgcc

$(addprefix $(BUILD)/symbols/,$(notdir $(ARM64_SUBJECTS))): $(BUILD)/symbols/frames-%: \
		tests/symbols/frames.c
	@mkdir -p $(@D)
	$(arm64_$*) $(filter-out -pthread,$(SUBJECT_FLAGS)) -o $@ $< $(arm64_$*_libraries)
endif
