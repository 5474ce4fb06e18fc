# Every build of the program runs on glibc 2.28, and `make release` packs it for such hosts.
# docs/internals/old-libc.md says how.

export OLDEST_GLIBC := 2.28
RELEASE := $(BUILD)/release
RELEASE_NAME := asprof-sys-$(VERSION)-linux-$(CPU)

$(PROGRAM): $(BUILD)/objects/packaging/release/old_glibc.o $(RELEASE)/libpthread.so.0 $(RELEASE)/libdl.so.2
$(PROGRAM): private LDLIBS += -Wl,--wrap=__libc_start_main
-include $(BUILD)/objects/packaging/release/old_glibc.d

$(RELEASE)/libpthread.so.0: private MOVED_FUNCTIONS := ^(pthread|sem)_
$(RELEASE)/libdl.so.2: private MOVED_FUNCTIONS := ^dl
$(RELEASE)/libpthread.so.0 $(RELEASE)/libdl.so.2: packaging/release/make_stub.sh
	@mkdir -p $(@D)
	$< $(OLDEST_GLIBC) '$(MOVED_FUNCTIONS)' $@ $(CC)

.PHONY: release old-glibc
release: all
	rm -rf $(RELEASE)/root
	$(MAKE) --no-print-directory --old-file=all install DESTDIR=$(RELEASE)/root PREFIX=/usr/local \
		SYSCONFDIR=/usr/local/etc
	STRIP="$$($(CC) -print-prog-name=strip)" packaging/release/make_tarball.sh $(OLDEST_GLIBC) \
		$(RELEASE)/root/usr/local $(BUILD)/$(RELEASE_NAME).tar.gz $(LIBRARIES:-l%=lib%.a)

# For the tests: that glibc and a libcurl from conda-forge, and Debian 11's libdebuginfod, which runs
# on them. It asks for libcurl by a name of Debian's own.
OLD_GLIBC := $(abspath $(BUILD))/old-glibc
jdks: old-glibc
old-glibc: $(OLD_GLIBC)/lib/libcurl-gnutls.so.4
$(OLD_GLIBC)/lib/libcurl-gnutls.so.4:
	@conda=$$(command -v micromamba || command -v mamba || command -v conda) || { \
		echo "make old-glibc needs micromamba, mamba or conda on the PATH" >&2; exit 1; }; \
	echo "Fetching glibc $(OLDEST_GLIBC) into $(OLD_GLIBC)"; rm -rf $(OLD_GLIBC); \
	CONDA_OVERRIDE_GLIBC=$(OLDEST_GLIBC) $$conda create -q -y -p $(OLD_GLIBC) -c conda-forge \
		sysroot_linux-64=$(OLDEST_GLIBC) libcurl
	tests/vm/fetch_packages.sh --alone bullseye amd64 $(OLD_GLIBC)/debian libdebuginfod1
	cp -L $(OLD_GLIBC)/debian/usr/lib/*/libdebuginfod.so.1 $(@D)
	ln -s libcurl.so.4 $@
