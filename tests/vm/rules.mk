# `make test-vm` boots Debian's kernels under QEMU, where a test may record the true whole host and
# change the kernel's settings. It needs no root. To try another kernel, put its image at
# $(VM)/vmlinuz-NAME and set VM_KERNELS=NAME.

VM := $(BUILD)/vm
VM_KERNELS ?= 5.10 6.1 6.12
# Those that get the sampler's basic build, and so have more to prove.
VM_BASIC_KERNELS ?= 5.10
# Booted with preempt=full. On 6.1 a BPF program cannot turn preemption off.
VM_PREEMPTIBLE_KERNELS ?= 6.1 backports

.PHONY: vm-files test-vm
vm-files: $(addprefix $(VM)/vmlinuz-,$(VM_KERNELS) $(VM_BASIC_KERNELS) $(VM_PREEMPTIBLE_KERNELS)) \
	$(VM)/initramfs.cpio
test-vm: vm-files
	BUILD=$(abspath $(BUILD)) VM_KERNELS='$(VM_KERNELS)' PYTHONPATH=tests/e2e \
		VM_BASIC_KERNELS='$(VM_BASIC_KERNELS)' VM_PREEMPTIBLE_KERNELS='$(VM_PREEMPTIBLE_KERNELS)' \
		$(PYTHON) -m pytest -c tests/e2e/pytest.ini --rootdir tests/vm tests/vm \
		-n $(TEST_JOBS) --dist loadfile $(PYTEST_FLAGS)

$(VM)/vmlinuz-%:
	@mkdir -p $(@D)
	tests/vm/fetch_kernel.sh $* $@

$(VM)/java/release:
	rm -rf $(@D)
	$(JDK)/bin/jlink --add-modules java.base --no-header-files --no-man-pages --output $(@D)

$(VM)/initramfs.cpio: $(wildcard tests/vm/*.sh) $(PROGRAM) $(VM)/java/release $(BUILD)/tags/classes.stamp \
		$(VM_KERNELS:%=$(VM)/vmlinuz-%) \
		$(addprefix $(BUILD)/workloads/,known_calls crowd confined allocating native_locks map_reader \
			classes.stamp)
	tests/vm/make_initramfs.sh $(BUILD) $@
