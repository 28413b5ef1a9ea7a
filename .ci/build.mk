# Set-up and static checks.

.PHONY: setup lint format analyze compile_commands.json

SETUP = CC='$(CC)' CFLAGS='$(CFLAGS)' LDFLAGS='$(LDFLAGS)' UPLOT_DIR='$(UPLOT_DIR)' .ci/setup

setup: ## Install what the build needs
	@$(SETUP) build

# A missing library is reported once and plainly, not by the compiler for every source file.
ifeq ($(filter-out all install deb,$(MAKECMDGOALS)),)
ifneq ($(shell $(SETUP) --check build && echo met),met)
$(error Run 'make setup' to install what is missing)
endif
endif

lint: ## Run the linters and type checkers (FILES=… for some files or folders)
	@$(SETUP) lint
	+@$(SUBMAKE) compile_commands.json
	$(call build_here,web/lib/openapi.d.ts)
	@.ci/lint $(FILES)

format: ## Lay out the sources (FILES=…)
	@$(SETUP) lint
	@.ci/lint --format $(FILES)

analyze: ## Run clang's path-sensitive analyser, which is too slow for lint (FILES=…)
	@$(SETUP) lint
	+@$(SUBMAKE) compile_commands.json
	@.ci/lint --analyze $(FILES)

# The host-only build comes first because it is the one that compiles math.c as C.
LIST_COMMANDS = $(MAKE) --dry-run --always-make --no-print-directory CC=cc WERROR= all test-programs
compile_commands.json: ## Write the compiler's flags for editors and clang-tidy
	+@set -e; commands=$$($(LIST_COMMANDS) NVCC= && $(LIST_COMMANDS)); \
	    printf '%s\n' "$$commands" | python3 .ci/compile_commands.py >$@
