# `make` builds build/asprof-sys and installs nothing. docs/internals/building.md has the targets.
# A folder with rules of its own keeps them in a rules.mk, which is included below.

ifneq ($(filter setup,$(MAKECMDGOALS)),)
include packaging/setup.mk
else

BUILD ?= build
CLANG ?= clang
CFLAGS ?= -O2 -g
VERSION := $(shell sed -n 's/.*ASPROF_VERSION "\(.*\)"/\1/p' symbolizer/base/version.h)

# All that depends on the CPU is in one folder, named as the compiler names its target.
CPU := $(firstword $(subst -, ,$(shell $(CC) -dumpmachine)))
CPU_FOLDER := symbolizer/arch/$(CPU)
ifeq ($(wildcard $(CPU_FOLDER)),)
$(error $(CC) builds for the CPU "$(CPU)", which is not supported: there is no $(CPU_FOLDER))
endif

WARNINGS := -Wall -Wextra -Werror -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wvla \
	-Wformat-security
SOURCE_FLAGS := -std=gnu17 -D_GNU_SOURCE -I. -I$(CPU_FOLDER) -isystem $(BUILD)/generated $(WARNINGS)
COMPILE = $(CC) $(SOURCE_FLAGS) $(CPPFLAGS) -Wa,-I$(BUILD) -MMD -MP
HARDENING := -fstack-protector-strong -U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=2

# Linked in, so that the one file can be copied to a host that lacks them.
LIBRARIES := -lbpf -ldw -lelf -liberty -larchive -lnettle -lzstd -llzma -lbz2 -llz4 -lz
LDLIBS := -Wl,-Bstatic $(LIBRARIES) -Wl,-Bdynamic -lm -ldl -pthread

PROGRAM := $(BUILD)/asprof-sys
SOURCES := $(sort $(shell find collector symbolizer -name '*.c' -not -path '*/node_modules/*' \
	-not -path 'symbolizer/arch/*/*') $(wildcard $(CPU_FOLDER)/*.c))
OBJECTS := $(SOURCES:%.c=$(BUILD)/objects/%.o)

# Any JDK's headers will do.
JDK ?= $(patsubst %/bin/javac,%,$(realpath $(shell command -v javac)))
JNI_INCLUDES = -isystem $(JDK)/include -isystem $(JDK)/include/linux

# The objects of some sources, in every way that they are built: for giving them prerequisites.
objects_of = $(foreach variant,objects sanitized racing fuzzing,$(1:%.c=$(BUILD)/$(variant)/%.o))

.DELETE_ON_ERROR:
.SECONDARY:
.PHONY: all clean
all: $(PROGRAM)

$(PROGRAM): $(OBJECTS)
	$(CC) $(CFLAGS) $(LDFLAGS) -Wl,-z,relro,-z,now -o $@ $^ $(LDLIBS)

$(BUILD)/objects/%.o: %.c
	@mkdir -p $(@D)
	$(COMPILE) $(HARDENING) $(CFLAGS) -c -o $@ $<

clean:
	rm -rf $(BUILD)

-include $(OBJECTS:.o=.d)
include $(wildcard bpf/rules.mk jvmagent/rules.mk jvmagent/api/rules.mk \
	collector/*/rules.mk symbolizer/*/rules.mk symbolizer/*/*/rules.mk packaging/rules.mk \
	packaging/*/rules.mk tests/*/rules.mk) tests/rules.mk

endif
