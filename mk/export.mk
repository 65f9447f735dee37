# pprof's messages, and the HTML report: its parts become one page inside the program.

PAGE := src/render/html/page
# In the order in which they must run. Joined into one module, they need no import or export.
PAGE_SCRIPTS := $(patsubst %,$(PAGE)/%.js,dom units data selection groups address lines causes scale \
	marks timeline frames flame table slowest main)
PPROF := $(BUILD)/generated/pprof.pb-c

GENERATED += $(PPROF).h $(BUILD)/generated/page.inc
LIBRARY_SOURCES += $(PPROF).c

$(PPROF).c $(PPROF).h &: src/export/pprof.proto
	@mkdir -p $(@D)
	protoc-c -I$(<D) --c_out=$(@D) $<

$(BUILD)/generated/page.html: $(PAGE)/body.html $(PAGE)/page.css $(PAGE_SCRIPTS)
	@mkdir -p $(@D)
	{ sed '/<\/title>/q' $< && echo '<style>' && cat $(PAGE)/page.css && echo '</style>' && \
	  sed '1,/<\/title>/d' $< && echo '<script type="module">' && \
	  sed -e '/^import /d' -e 's/^export //' $(PAGE_SCRIPTS) && echo '</script>'; } >$@

$(BUILD)/generated/page.inc: $(BUILD)/generated/page.html
	od -An -v -tu1 $< | sed 's/[0-9][0-9]*/&,/g' >$@

# The compiler lists no dependency on a file in a system folder.
$(call objects_of,src/render/html/page.c): $(BUILD)/generated/page.inc
$(call objects_of,src/export/pprof.c): $(PPROF).h

node_modules/.package-lock.json: package.json package-lock.json
	command -v npm >/dev/null || scripts/install-packages node
	npm ci --no-audit --no-fund

.PHONY: lint-page
lint: lint-page
lint-page: node_modules/.package-lock.json
	node_modules/.bin/eslint $(PAGE) eslint.config.js
	node_modules/.bin/tsc --project $(PAGE)
