# Each fuzz_NAME.c is a libFuzzer target, built with ASan and UBSan.
#   make fuzz         every target, for FUZZ_SECONDS each
#   make fuzz-NAME    one target
#   make fuzz-smoke   every target, for 3 seconds each
# What a run learns stays in $(FUZZ)/corpus. An input that fails is saved in $(FUZZ)/findings, and
# `$(FUZZ)/fuzz_NAME FILE` runs it again.

FUZZ := $(BUILD)/fuzzing
FUZZ_SECONDS ?= 600
FUZZ_NAMES := $(patsubst tests/fuzz/fuzz_%.c,%,$(wildcard tests/fuzz/fuzz_*.c))
FUZZ_FLAGS := -O1 -gline-tables-only -fsanitize=address,undefined -fno-sanitize-recover=all

# What the targets may need; the linker takes from it what each does need.
FUZZ_SOURCES := tests/fuzz/fuzz.c tests/replay/replay.c $(filter symbolizer/%,$(SOURCES)) \
	$(patsubst %,collector/jvm/agent/%.c,agent_answers agent_methods agent_reader agent_ring \
	code_map live_objects map_sites map_walk monitor_pace)
FUZZ_OBJECTS := $(FUZZ_SOURCES:%.c=$(FUZZ)/%.o)

$(FUZZ)/%.o: %.c
	@mkdir -p $(@D)
	$(CLANG) $(SOURCE_FLAGS) -I$(BUILD) -MMD -MP $(FUZZ_FLAGS) -fsanitize=fuzzer-no-link -c -o $@ $<

$(FUZZ)/parsers.a: $(FUZZ_OBJECTS)
	@rm -f $@
	@$(AR) rcsT $@ $^

$(FUZZ_NAMES:%=$(FUZZ)/fuzz_%): $(FUZZ)/fuzz_%: $(FUZZ)/tests/fuzz/fuzz_%.o $(FUZZ)/parsers.a
	$(CLANG) $(FUZZ_FLAGS) -fsanitize=fuzzer -o $@ $^ $(LDLIBS)

# Seeds: each rule fills the folder $(FUZZ)/seeds/NAME.
SEED_RECORDING := tests/recordings/version-1.data
SEED_STACKS := tests/fuzz/seeds/stacks.txt
NEW_SEEDS = rm -rf $@ && mkdir -p $@

$(FUZZ)/seeds/recording: $(SEED_RECORDING)
	$(NEW_SEEDS) && cp $< $@ && head -c 2500 $< >$@/cut

$(FUZZ)/seeds/collapsed: $(SEED_STACKS)
	$(NEW_SEEDS) && cp $< $@ && iconv -f UTF-8 -t UTF-16 $< >$@/wide

$(FUZZ)/seeds/jfr: $(SEED_RECORDING) $(SEED_STACKS) tests/e2e/jfr_old_files.py | $(PROGRAM)
	$(NEW_SEEDS) && $(PROGRAM) report $< -o jfr >$@/recording
	head -n 4 $(SEED_STACKS) | $(PROGRAM) report - -o jfr >$@/stacks
	python3 tests/e2e/jfr_old_files.py >$@/old

$(FUZZ)/seeds/pprof: $(SEED_RECORDING) | $(PROGRAM)
	$(NEW_SEEDS)
	for event in cpu alloc; do $(PROGRAM) report $< -e $$event -t -o pprof | gzip -d >$@/$$event; done

$(FUZZ)/seeds/archive: $(SEED_STACKS)
	$(NEW_SEEDS) && for packer in gzip bzip2 xz zstd lz4; do $$packer -c $< >$@/$$packer; done
	zip -q - - <$< | cat >$@/streamed.zip && zip -qj0 $@/stored.zip $< $@/gzip

$(FUZZ)/seeds/elf: symbolizer/base/text.c
	$(NEW_SEEDS)
	$(CC) $(SOURCE_FLAGS) -O2 -g1 -shared -fPIC -Wl,-z,noseparate-code -o $@/eh_frame $<
	$(CC) $(SOURCE_FLAGS) -O1 -g1 -shared -fPIC -Wl,-z,noseparate-code \
		-fno-asynchronous-unwind-tables -fno-omit-frame-pointer -o $@/debug_frame $<

$(FUZZ)/seeds/agent: tests/fuzz/seed_agent.c tests/fuzz/fuzz_agent.h jvmagent/protocol.h
	$(NEW_SEEDS) && $(CC) $(SOURCE_FLAGS) -o $(FUZZ)/seed_agent $< && $(FUZZ)/seed_agent >$@/records

# Instructions of this CPU, in pieces of about a scene's size.
$(FUZZ)/seeds/map_walk: | $(PROGRAM)
	$(NEW_SEEDS) && objcopy -O binary -j .text $(PROGRAM) $(FUZZ)/text
	head -c 120000 $(FUZZ)/text | split -b 1200 - $@/

# libFuzzer takes the first megabyte of each, and a replay that is cut still runs.
$(FUZZ)/seeds/hotspot: tests/unit/replays $(wildcard tests/unit/replays/*.replay)
	$(NEW_SEEDS)
	for replay in $</*.replay; do zstd -dc $$replay >$@/$$(basename $$replay) || exit 1; done

.PHONY: fuzzers fuzz fuzz-smoke $(FUZZ_NAMES:%=fuzz-%)
fuzzers: $(FUZZ_NAMES:%=$(FUZZ)/fuzz_%)
fuzz: $(FUZZ_NAMES:%=fuzz-%)
fuzz-smoke: FUZZ_SECONDS = 3
fuzz-smoke: fuzz

$(FUZZ_NAMES:%=fuzz-%): fuzz-%: $(FUZZ)/fuzz_% $(FUZZ)/seeds/%
	@mkdir -p $(FUZZ)/corpus/$* $(FUZZ)/findings
	@$< -max_total_time=$(FUZZ_SECONDS) -timeout=60 -artifact_prefix=$(FUZZ)/findings/$*- \
		$(FUZZ)/corpus/$* $(FUZZ)/seeds/$* 2>$(FUZZ)/$*.log || { tail -n 70 $(FUZZ)/$*.log; exit 1; }
	@echo "fuzz-$*: $$(tail -n 1 $(FUZZ)/$*.log)"

-include $(FUZZ_OBJECTS:.o=.d) $(FUZZ_NAMES:%=$(FUZZ)/tests/fuzz/fuzz_%.d)
