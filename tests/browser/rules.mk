# The HTML viewer's tests and linters. They need Node.js 18 and Chromium, and `make setup-browser`
# once. Where one is missing they are skipped with the reason, unless CI is set.

BROWSER_TOOLS := tests/browser/node_modules/.bin
BROWSER_SOURCES := $(wildcard symbolizer/views/viewer/script/*.js tests/browser/*.js)
PRETTIER = $(BROWSER_TOOLS)/prettier --config tests/browser/.prettierrc.json --log-level warn \
	$(BROWSER_SOURCES) $(wildcard symbolizer/views/viewer/style/*.css)

# Begins a recipe line whose rest needs the tools.
NEEDING_NODE = if ! command -v node >/dev/null || ! test -d $(BROWSER_TOOLS); then \
	echo "$@ cannot run: install Node.js and npm, then run make setup-browser" >&2; \
	test -z "$$CI"; exit; fi; set -e;

TEST_TARGETS += test-browser
LINT_TARGETS += lint-js

.PHONY: setup-browser test-browser lint-js format-js
setup-browser: tests/browser/node_modules/.package-lock.json

tests/browser/node_modules/.package-lock.json: tests/browser/package-lock.json
	cd tests/browser && npm ci --ignore-scripts --no-audit --no-fund

test-browser: $(PROGRAM) $(BUILD)/make_recording
	@$(NEEDING_NODE) BUILD=$(abspath $(BUILD)) node --test-reporter=spec $(NODE_TEST_FLAGS) \
		tests/browser/viewer.test.js

lint-js:
	@$(NEEDING_NODE) $(PRETTIER) --check; \
	$(BROWSER_TOOLS)/eslint --config tests/browser/eslint.config.js $(BROWSER_SOURCES); \
	$(BROWSER_TOOLS)/tsc --project tests/browser

format-js:
	$(PRETTIER) --write
