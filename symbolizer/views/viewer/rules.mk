# The viewer's script and style sheet, each joined from its files, and the hashes by which the
# page's content security policy admits them and nothing else.

VIEWER := symbolizer/views/viewer
VIEWER_PARTS := $(BUILD)/generated/viewer.js $(BUILD)/generated/viewer.css

# The modules become one, so their top-level names must differ and an import must fit on one line.
# Only main.js runs anything as it loads, so it comes last.
$(BUILD)/generated/viewer.js: $(filter-out %/main.js,$(sort $(wildcard $(VIEWER)/script/*.js))) \
	$(VIEWER)/script/main.js
	@mkdir -p $(@D)
	sed -e '/^import /d' -e 's/^export //' $^ >$@

$(BUILD)/generated/viewer.css: $(sort $(wildcard $(VIEWER)/style/*.css))
	@mkdir -p $(@D)
	cat $^ >$@

$(VIEWER_PARTS:=.sha256): %.sha256: %
	env printf "$$(sha256sum <$< | cut -c1-64 | sed 's/../\\x&/g')" | base64 | tr -d '\n' >$@

$(call objects_of,$(VIEWER)/viewer.c): $(VIEWER)/page.html $(VIEWER_PARTS) $(VIEWER_PARTS:=.sha256)
