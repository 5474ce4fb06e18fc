# `make install`, `make uninstall` and `make deb`.
# docs/reference/installation.md says what goes where.

PREFIX ?= /usr/local
SYSCONFDIR ?= $(if $(filter /usr,$(PREFIX)),/etc,$(PREFIX)/etc)
ZSH_COMPLETIONS ?= $(PREFIX)/share/zsh/site-functions

PACKAGING := $(BUILD)/packaging
HELP_FILES := $(addprefix $(PACKAGING)/,man bash zsh)
DEFAULT_SETTINGS := packaging/systemd/asprof-sys.env

TO_PROGRAM := $(DESTDIR)$(PREFIX)/bin/asprof-sys
TO_LIBRARIES := $(DESTDIR)$(PREFIX)/lib/asprof-sys
TO_JAR := $(DESTDIR)$(PREFIX)/share/java/asprof-sys.jar
TO_DOCS := $(DESTDIR)$(PREFIX)/share/doc/asprof-sys
TO_MAN := $(DESTDIR)$(PREFIX)/share/man/man1/asprof-sys.1
TO_BASH := $(DESTDIR)$(PREFIX)/share/bash-completion/completions/asprof-sys
TO_ZSH := $(DESTDIR)$(ZSH_COMPLETIONS)/_asprof-sys
TO_UNIT := $(DESTDIR)$(PREFIX)/lib/systemd/system/asprof-sys.service
TO_SETTINGS := $(DESTDIR)$(SYSCONFDIR)/default/asprof-sys

# $(call install_filled,TEMPLATE,FILE)
install_filled = sed -e 's|@PREFIX@|$(PREFIX)|g' -e 's|@SYSCONFDIR@|$(SYSCONFDIR)|g' \
	-e 's|@VERSION@|$(VERSION)|g' $1 | install -D -m 644 /dev/stdin '$2'

all: $(HELP_FILES)
TEST_PROGRAMS += $(HELP_FILES)

# make_help runs on the build machine and only reads the program's tables. So it links just the files
# that hold them, and needs no library: the functions that their rows name stay unresolved.
CC_FOR_BUILD ?= $(if $(filter $(shell uname -m)-%,$(shell $(CC) -dumpmachine)),$(CC),cc)
HELP_SOURCES := $(wildcard packaging/help/*.c) $(filter-out %/main.c,$(filter collector/cli/% \
	collector/events/% collector/user/options.c symbolizer/formats/formats.c symbolizer/profile/% \
	symbolizer/base/%,$(SOURCES)))
ifeq ($(CC_FOR_BUILD),$(CC))
HELP_OBJECTS := $(HELP_SOURCES:%.c=$(BUILD)/objects/%.o)
HELP_FLAGS = $(CFLAGS)
else
HELP_OBJECTS := $(HELP_SOURCES:%.c=$(BUILD)/for-build/%.o)
endif

$(BUILD)/for-build/%.o: %.c
	@mkdir -p $(@D)
	$(CC_FOR_BUILD) $(SOURCE_FLAGS) -MMD -MP -c -o $@ $<

$(PACKAGING)/make_help: $(HELP_OBJECTS)
	@mkdir -p $(@D)
	$(CC_FOR_BUILD) $(HELP_FLAGS) -no-pie -Wl,--unresolved-symbols=ignore-all -Wl,-z,lazy -o $@ $^

-include $(HELP_OBJECTS:.o=.d)

$(PACKAGING)/man: packaging/help/asprof-sys.1
$(PACKAGING)/bash: packaging/help/completion.sh
$(PACKAGING)/zsh: packaging/help/completion.zsh
$(HELP_FILES): $(PACKAGING)/%: $(PACKAGING)/make_help
	$< $* <$(filter-out $<,$^) >$@

.PHONY: install uninstall deb

# The settings may come to hold credentials, and those of an earlier installation are kept.
install: all
	install -D -m 755 $(PROGRAM) '$(TO_PROGRAM)'
	install -D -m 644 -t '$(TO_LIBRARIES)' $(AGENT)
	install -D -m 644 $(JAR) '$(TO_JAR)'
	install -D -m 644 -t '$(TO_DOCS)' LICENSE README.md CHANGELOG.md
	find docs -type f -print0 | xargs -0 -I {} install -D -m 644 {} '$(TO_DOCS)/{}'
	install -D -m 644 $(PACKAGING)/bash '$(TO_BASH)'
	install -D -m 644 $(PACKAGING)/zsh '$(TO_ZSH)'
	$(call install_filled,$(PACKAGING)/man,$(TO_MAN))
	$(call install_filled,packaging/systemd/asprof-sys.service,$(TO_UNIT))
	test -e '$(TO_SETTINGS)' || install -D -m 600 $(DEFAULT_SETTINGS) '$(TO_SETTINGS)'

uninstall:
	rm -f '$(TO_PROGRAM)' '$(TO_JAR)' '$(TO_MAN)' '$(TO_BASH)' '$(TO_ZSH)' '$(TO_UNIT)'
	rm -rf '$(TO_LIBRARIES)' '$(TO_DOCS)'
	@if cmp -s $(DEFAULT_SETTINGS) '$(TO_SETTINGS)'; then rm '$(TO_SETTINGS)'; \
	elif test -e '$(TO_SETTINGS)'; then echo 'Kept $(TO_SETTINGS), which was edited.'; fi

deb: all
	rm -rf $(PACKAGING)/root
	$(MAKE) --no-print-directory --old-file=all install DESTDIR=$(PACKAGING)/root PREFIX=/usr \
		SYSCONFDIR=/etc ZSH_COMPLETIONS=/usr/share/zsh/vendor-completions
	STRIP="$$($(CC) -print-prog-name=strip)" TARGET="$$($(CC) -dumpmachine)" \
		packaging/deb/make_deb.sh $(PACKAGING)/root $(BUILD) $(VERSION) $(LIBRARIES:-l%=lib%.a)
