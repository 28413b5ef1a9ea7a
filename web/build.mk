# The dashboard's files, as url-path=file pairs, which daemon/build.mk builds into the binary.

# A machine without npm can name a copy of uPlot's dist folder instead.
UPLOT_DIR ?= web/node_modules/uplot/dist
UPLOT_FILES := $(UPLOT_DIR)/uPlot.esm.js $(UPLOT_DIR)/uPlot.min.css

WEB_SOURCES := $(filter-out web/node_modules/% %.config.js, \
    $(wildcard web/*.html web/*.svg web/*.js web/*/*.js web/*/*.css))
WEB_FILES := $(foreach file,$(WEB_SOURCES),$(file:web%=%)=$(file)) \
    $(foreach file,$(UPLOT_FILES),/uplot/$(notdir $(file))=$(file))

# .SECONDARY would let these stay missing, so they hang on a target that is always run.
ifneq ($(wildcard $(UPLOT_FILES)),$(UPLOT_FILES))
.PHONY: fetch-uplot
$(UPLOT_FILES): fetch-uplot ;
fetch-uplot:
	@command -v npm >/dev/null || { echo "uPlot and npm are missing: run 'make setup'"; exit 2; }
	cd web && npm ci --omit=dev
endif

web/lib/openapi.d.ts: web/write-types.mjs $(OBJ)/manual/openapi.txt ## Write the API's types, for tsc and editors
	node $^ >$@

.PHONY: demo
demo: ## Serve a generated year of history on port 8471, from a data folder of its own
	@$(SETUP) build
	$(call build_here,all)
	@exec python3 web/demo/serve.py $(BUILD)/kbenchd $(BUILD) $(ARGS)
