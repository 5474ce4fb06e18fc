# The sampler's basic build is opened through the skeleton of the usual one. That is sound only if
# their variables lie alike. clang orders them by their first use, unless they have an initializer.

$(BUILD)/bpf/sampler_basic.bpf.o: bpf/sampler.bpf.c

$(BUILD)/bpf/%.variables: $(BUILD)/generated/%.skel.h
	sed -n '/__\(bss\|rodata\|data\) {$$/,/^\t} \*/{/__\(bss\|rodata\|data\) {$$/!p}' $< >$@
	test -s $@

$(BUILD)/bpf/alike.stamp: $(BUILD)/bpf/sampler.variables $(BUILD)/bpf/sampler_basic.variables
	diff $^
	touch $@

$(call objects_of,collector/kernel/bpf_builds.c): $(BUILD)/bpf/alike.stamp
