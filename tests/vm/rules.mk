# `make test-vm` boots Debian's kernels under QEMU, where a test may record the true whole host and
# change the kernel's settings. It needs no root. To try another kernel, put its image at
# $(VM)/vmlinuz-NAME and set VM_KERNELS=NAME.

VM := $(BUILD)/vm
VM_KERNELS ?= 6.1 6.12

.PHONY: test-vm
test-vm: $(VM_KERNELS:%=$(VM)/vmlinuz-%) $(VM)/initramfs.cpio
	BUILD=$(abspath $(BUILD)) VM_KERNELS='$(VM_KERNELS)' PYTHONPATH=tests/e2e \
		$(PYTHON) -m pytest -c tests/e2e/pytest.ini --rootdir tests/vm tests/vm $(PYTEST_FLAGS)

$(VM)/vmlinuz-%:
	@mkdir -p $(@D)
	tests/vm/fetch_kernel.sh $* $@

$(VM)/java/release:
	rm -rf $(@D)
	$(JDK)/bin/jlink --add-modules java.base --no-header-files --no-man-pages --output $(@D)

$(VM)/initramfs.cpio: tests/vm/make_initramfs.sh tests/vm/init.sh $(PROGRAM) $(VM)/java/release \
		$(BUILD)/workloads/known_calls $(BUILD)/workloads/classes.stamp
	tests/vm/make_initramfs.sh $(BUILD) $@
