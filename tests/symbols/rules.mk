# Programs and libraries for the tests of symbols and native unwinding, each built in many ways into
# $(BUILD)/symbols. They use plain gcc, since the tests depend on what it makes of them.

SYMBOLS := $(BUILD)/symbols
SUBJECT_FLAGS := -std=gnu17 -D_GNU_SOURCE $(WARNINGS) -O2 -pthread
NO_TABLES := -fno-asynchronous-unwind-tables -fno-unwind-tables

frames_dynamic := gcc -Wl,-z,lazy
frames_static := gcc -static -fcf-protection -Wl,-z,ibtplt
frames_no_index := gcc -static -Wl,--no-eh-frame-hdr
frames_debug_frame := gcc -static -g -gz $(NO_TABLES)
frames_no_tables := gcc -static $(NO_TABLES) -DNO_REALIGNING
frames_frame_pointers := gcc -static -s $(NO_TABLES) -fno-omit-frame-pointer -DNO_REALIGNING
frames_musl := musl-gcc -s
frames_musl_static := musl-gcc -static
FRAMES_VARIANTS := dynamic static no_index debug_frame no_tables frame_pointers musl musl_static

$(SYMBOLS)/frames-%: tests/symbols/frames.c
	@mkdir -p $(@D)
	$(frames_$*) $(SUBJECT_FLAGS) -o $@ $<

spinner_dynamic := gcc
spinner_static := gcc -static -DNO_LIBRARIES
spinner_musl := musl-gcc
SPINNER_VARIANTS := dynamic static musl

$(SYMBOLS)/spinner-%: tests/symbols/spinner.c
	@mkdir -p $(@D)
	$(spinner_$*) $(SUBJECT_FLAGS) -fno-builtin -fno-optimize-sibling-calls -o $@ $< -ldl

library_full := -Wl,--build-id
library_other := -Wl,--build-id -DOTHER
library_no_id := -Wl,--build-id=none
library_other_no_id := -Wl,--build-id=none -DOTHER
library_marked := -fcf-protection -Wl,-z,ibtplt -gdwarf-4 -gz
library_debug_frame := $(NO_TABLES)
LIBRARY_VARIANTS := full other no_id other_no_id marked debug_frame

$(SYMBOLS)/library-%.so: tests/symbols/library.c
	@mkdir -p $(@D)
	gcc $(SUBJECT_FLAGS) -g $(library_$*) -shared -fPIC -o $@ $<

$(SYMBOLS)/%.debug: $(SYMBOLS)/%.so
	objcopy --only-keep-debug $< $@

$(SYMBOLS)/%.stripped: $(SYMBOLS)/%.so
	strip -o $@ $<

$(SYMBOLS)/%.linked: $(SYMBOLS)/%.stripped $(SYMBOLS)/%.debug
	objcopy --add-gnu-debuglink=$(SYMBOLS)/$*.debug $< $@

$(SYMBOLS)/%.mini: $(SYMBOLS)/%.stripped $(SYMBOLS)/%.debug
	objcopy --strip-debug $(SYMBOLS)/$*.debug $@.data
	xz --force $@.data
	objcopy --add-section .gnu_debugdata=$@.data.xz $< $@

$(SYMBOLS)/overloads: tests/symbols/overloads.cc
	@mkdir -p $(@D)
	g++ -std=c++17 -O2 -o $@ $<

inlined_gcc4 := g++ -gdwarf-4
inlined_gcc5 := g++ -gdwarf-5 -gz
inlined_gcc_lto := g++ -g -flto
inlined_clang4 := $(CLANG) -gdwarf-4
inlined_clang5 := $(CLANG) -gdwarf-5 -ffunction-sections
INLINED_VARIANTS := gcc4 gcc5 gcc_lto clang4 clang5

$(SYMBOLS)/inlined-%.so: tests/symbols/inlined.cc
	@mkdir -p $(@D)
	$(inlined_$*) -O2 -shared -fPIC -o $@ $< -lstdc++

$(SYMBOLS)/nested_calls.so: tests/symbols/nested_calls.s
	@mkdir -p $(@D)
	gcc -shared -nostdlib -gz -Wl,-Ttext=0x10000,-z,noexecstack -o $@ $<

SYMBOL_SUBJECTS := $(FRAMES_VARIANTS:%=$(SYMBOLS)/frames-%) \
	$(foreach kind,so debug,$(LIBRARY_VARIANTS:%=$(SYMBOLS)/library-%.$(kind))) \
	$(INLINED_VARIANTS:%=$(SYMBOLS)/inlined-%.so) $(SYMBOLS)/nested_calls.so \
	$(addprefix $(SYMBOLS)/library-,full.stripped full.linked full.mini no_id.linked)

TEST_PROGRAMS += $(SYMBOL_SUBJECTS) $(SPINNER_VARIANTS:%=$(SYMBOLS)/spinner-%) $(SYMBOLS)/overloads
$(addprefix $(BUILD)/unit/test_,address_space elf_damage elf_module elf_parser function_ranges \
	inlined_calls native_step): \
	| $(SYMBOL_SUBJECTS)
