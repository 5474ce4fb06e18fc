# Getting a fresh Debian or Ubuntu machine ready. Only `make setup` installs packages.

BUILD_PACKAGES := gcc g++ make clang libbpf-dev libelf-dev libdw-dev libiberty-dev libzstd-dev \
	zlib1g-dev liblzma-dev libbz2-dev liblz4-dev libarchive-dev nettle-dev \
	libcurl4-openssl-dev libdebuginfod-dev default-jdk-headless dpkg-dev
TEST_PACKAGES := libcmocka-dev libclang-rt-dev python3-pytest python3-pytest-xdist python3-yaml \
	flake8 shellcheck clang-format clang-tidy \
	binutils llvm lld libc6-dbg procps mount musl-tools golang-go rustc zip lz4 zstd xz-utils bzip2 \
	openssl ca-certificates strace time man-db zsh systemd visualvm \
	libjemalloc2 libtcmalloc-minimal4
BROWSER_PACKAGES := chromium
# Ubuntu 22.04 lacks the first.
SERVER_PACKAGES := tomcat10-common libh2-java wrk
VM_PACKAGES := qemu-system-x86 busybox-static cpio debian-archive-keyring
# For the cross-build and its guest.
ARM64_PACKAGES := $(if $(filter x86_64,$(shell uname -m)),gcc-aarch64-linux-gnu \
	libc6-dev-arm64-cross qemu-system-arm e2fsprogs)

# `make setup demo` needs only what builds.
LATER_GOALS := $(filter-out setup,$(MAKECMDGOALS))
ONLY_BUILDING := $(and $(LATER_GOALS),$(if $(filter-out all demo install deb release,$(LATER_GOALS)),,yes))
APT_INSTALL := DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends

# Begins a recipe line. What it makes in the checkout of a user who ran sudo goes to that user, who
# could otherwise neither build there nor clean.
HANDING_BACK := trap 'test "$$(stat -c %u .)" != "$$SUDO_UID" || \
	chown -hR --from=0 "$$SUDO_UID:$$SUDO_GID" $$(ls -d build tests 2>/dev/null)' EXIT; trap exit INT;

.PHONY: setup
# Ubuntu has bpftool in linux-tools, and Chromium only as a snap.
setup:
	@test "$$(id -u)" = 0 || { echo "make setup installs packages; run it with sudo" >&2; exit 1; }
	apt-get update -qq
	$(APT_INSTALL) $(BUILD_PACKAGES) \
		$$(grep -qx ID=ubuntu /etc/os-release && echo linux-tools-generic || echo bpftool)
ifeq ($(ONLY_BUILDING),)
	$(APT_INSTALL) $(TEST_PACKAGES) $(VM_PACKAGES) $(ARM64_PACKAGES) \
		$$(command -v npm >/dev/null || echo nodejs npm) \
		$$(grep -qx ID=ubuntu /etc/os-release || echo $(BROWSER_PACKAGES)) \
		$$(apt-cache show $(firstword $(SERVER_PACKAGES)) >/dev/null 2>&1 && echo $(SERVER_PACKAGES))
	@$(HANDING_BACK) $(MAKE) --no-print-directory setup-browser
endif

# The other goals go to a new make, which sees the tools that have come.
ifneq ($(LATER_GOALS),)
.PHONY: $(LATER_GOALS) after-setup
$(LATER_GOALS): after-setup
	@:
after-setup: setup
	@echo Building asprof-sys
	@$(HANDING_BACK) $(MAKE) --silent -j$$(nproc) all $(if $(filter test,$(LATER_GOALS)),test-programs) && \
		$(MAKE) --no-print-directory $(LATER_GOALS)
endif
