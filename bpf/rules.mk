# The BPF sampler, and the skeleton through which the collector loads it.

# Ubuntu's bpftool on the PATH is a wrapper that works only for the running kernel.
BPFTOOL ?= $(firstword $(wildcard /usr/lib/linux-tools/*/bpftool /usr/sbin/bpftool) bpftool)
BPF_FLAGS := -target bpf -mcpu=v3 -std=gnu17 -D__TARGET_ARCH_x86 -I. \
	-idirafter /usr/include/$(shell $(CC) -print-multiarch) -Wall -Wextra -Werror -Wno-unused-parameter
SKELETON := $(BUILD)/generated/sampler.skel.h
GENERATED += $(SKELETON)

# Linking leaves out the DWARF that clang emits beside the BTF.
$(BUILD)/bpf/sampler.bpf.o: $(wildcard bpf/*.[ch])
	@mkdir -p $(@D)
	$(CLANG) $(BPF_FLAGS) -O2 -g -fdebug-compilation-dir=. -c -o $@.full bpf/sampler.bpf.c
	$(BPFTOOL) gen object $@ $@.full

$(SKELETON): $(BUILD)/bpf/sampler.bpf.o
	@mkdir -p $(@D)
	$(BPFTOOL) gen skeleton $< name sampler_bpf >$@

$(call objects_of,$(wildcard collector/kernel/bpf_*.c)): $(SKELETON)
$(BUILD)/tidy/bpf/%: TIDY_FLAGS = $(BPF_FLAGS)
