# The BPF objects, and the skeletons through which the collector loads them. Each NAME.bpf.c is one,
# so that the small ones load quickly, and in a recording that does not use the sampler.

# Ubuntu's bpftool on the PATH is a wrapper that works only for the running kernel.
BPFTOOL ?= $(firstword $(wildcard /usr/lib/linux-tools/*/bpftool /usr/sbin/bpftool) bpftool)
# Of the system's headers they take only integer types, so the build machine's serve every CPU.
BPF_FLAGS = -target bpf -mcpu=v3 -std=gnu17 -I. -I$(CPU_FOLDER) \
	-idirafter /usr/include/$(shell $(CC_FOR_BUILD) -print-multiarch) \
	-Wall -Wextra -Werror -Wno-unused-parameter
SKELETONS := $(patsubst bpf/%.bpf.c,$(BUILD)/generated/%.skel.h,$(wildcard bpf/*.bpf.c))
GENERATED += $(SKELETONS)

# Linking leaves out the DWARF that clang emits beside the BTF.
$(BUILD)/bpf/%.bpf.o: bpf/%.bpf.c $(wildcard bpf/*.h $(CPU_FOLDER)/*_facts.h)
	@mkdir -p $(@D)
	$(CLANG) $(BPF_FLAGS) -O2 -g -fdebug-compilation-dir=. -c -o $@.full $<
	$(BPFTOOL) gen object $@ $@.full

$(BUILD)/generated/%.skel.h: $(BUILD)/bpf/%.bpf.o
	@mkdir -p $(@D)
	$(BPFTOOL) gen skeleton $< name $*_bpf >$@

$(call objects_of,$(wildcard collector/kernel/*.c) tests/unit/test_events.c): $(SKELETONS)
$(BUILD)/tidy/bpf/%: TIDY_FLAGS = $(BPF_FLAGS)
