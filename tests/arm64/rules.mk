# `make test-arm64` cross-builds, and tests that build in an emulated machine with Debian's kernels
# and JDKs. It needs no root. `make test-arm64-short` is one boot with one JDK.

ARM64_GUEST ?= $(BUILD)/arm64-guest
ARM64_JDKS ?= 11 17 21 25
ARM64_KERNELS ?= 6.12 6.1 6.12-16k
ARM64_DISK := $(ARM64_GUEST)/disk-$(subst $() ,-,$(ARM64_JDKS)).img
ARM64_WORKLOADS := $(addprefix $(ARM64)/workloads/,known_calls allocating native_locks \
	libroundtrip.so)

-include tests/arm64/java.mk

.PHONY: arm64-files test-arm64 test-arm64-short
arm64-files: $(ARM64_DISK) $(ARM64_KERNELS:%=$(ARM64_GUEST)/%/image) $(ARM64_GUEST)/busybox \
		$(ARM64_SYSROOT)/unpacked $(BUILD)/workloads/classes.stamp
	+$(ARM64_MAKE) $(addprefix $(ARM64)/,asprof-sys asprof-sys.jar) $(ARM64_WORKLOADS)
	tests/arm64/make_initramfs.sh $(ARM64)/initramfs.cpio $(ARM64) $(ARM64_GUEST)/busybox \
		$(BUILD)/workloads tests/arm64/steps.sh $(ARM64_WORKLOADS)

test-arm64: arm64-files $(PROGRAM)
	BUILD=$(abspath $(BUILD)) ARM64_GUEST=$(abspath $(ARM64_GUEST)) ARM64_JDKS='$(ARM64_JDKS)' \
		PYTHONPATH=tests/e2e $(PYTHON) -m pytest -c tests/e2e/pytest.ini --rootdir tests/arm64 \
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
