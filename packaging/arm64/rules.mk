# `make arm64` cross-builds into $(BUILD)/arm64 on Debian, with gcc-aarch64-linux-gnu. The libraries
# are those of the build machine's own release, unpacked without installing them. ARM64_GOALS names
# other targets to make that way.

ARM64 := $(BUILD)/arm64
ARM64_SYSROOT ?= $(BUILD)/arm64-sysroot
ARM64_GOALS ?= all
ARM64_PACKAGES := libbpf-dev libelf-dev libdw-dev libiberty-dev libzstd-dev zlib1g-dev liblzma-dev \
	libbz2-dev liblz4-dev libarchive-dev nettle-dev libcurl4-openssl-dev libdebuginfod-dev \
	libcmocka-dev libcmocka0 musl-dev
ARM64_INCLUDES = -isystem $(ARM64_SYSROOT)/usr/include/aarch64-linux-gnu \
	-isystem $(ARM64_SYSROOT)/usr/include
ARM64_MAKE = $(MAKE) --no-print-directory CC=aarch64-linux-gnu-gcc BUILD=$(ARM64) \
	CPPFLAGS='$(ARM64_INCLUDES)' LDFLAGS=-L$(ARM64_SYSROOT)/usr/lib/aarch64-linux-gnu

.PHONY: arm64
arm64: $(ARM64_SYSROOT)/unpacked
	+$(ARM64_MAKE) $(ARM64_GOALS)

$(ARM64_SYSROOT)/unpacked:
	tests/vm/fetch_packages.sh --alone "$$(. /etc/os-release && echo "$$VERSION_CODENAME")" arm64 \
		$(@D) $(ARM64_PACKAGES)
	@touch $@
