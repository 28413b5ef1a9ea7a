# Each folder keeps its own rules in build.mk. `make help` lists the targets.

BUILD ?= build
CFLAGS ?= -O2 -g

WARNINGS := -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wformat=2 -Wvla
# CI sets WERROR=-Werror; a user's newer compiler should warn, not stop.
WERROR ?=
COMMON_FLAGS = -std=c17 -D_GNU_SOURCE -pthread $(WARNINGS) $(WERROR) \
    -Ikernels -Ikernels/include -Ikernels/operators

# The build folder has the shape of an installation, so the daemon finds its parts the same way.
LIB_DIR := $(BUILD)/lib/kbenchd
SHARE_DIR := $(BUILD)/share/kbenchd
OBJ := $(BUILD)/obj

.DEFAULT_GOAL := all
.DELETE_ON_ERROR:
.SECONDARY:
.PHONY: all run help clean

# Set-up must end before a build starts, so the targets that do both call make again.
SUBMAKE = $(MAKE) --silent --no-print-directory $(if $(filter -j%,$(MAKEFLAGS)),,-j$(shell nproc))

# These targets use the build only on this machine, so kernels/build.mk compiles for its GPUs alone.
GOALS_HERE := run demo test test-remote test-oldest-sqlite test-gpu check-kernels stress bench lint

# $1 is what to build.
define build_here
@echo "Building $(BUILT_FOR)…"
+@.ci/progress $(SUBMAKE) NVCC='$(NVCC)' CUDA_ARCHS='$(CUDA_ARCHS)' $1
endef

all: ## Build the service, the runner and the operators into build/

run: ## Set up, build and serve from ./data (ARGS=… adds options of `kbenchd serve`)
	@$(SETUP) build
	$(call build_here,all)
	@exec $(BUILD)/kbenchd serve --data data --first-run smoke $(ARGS)

include $(addsuffix /build.mk,kernels web daemon tests .packaging .ci)

help: ## List the targets
	@grep -hE '^[a-z][a-z_.-]*:.*## ' $(filter-out %.d,$(MAKEFILE_LIST)) | \
	    sed -E 's/:.*## /\t/' | expand -t 24

clean: ## Remove what was built; the data folder stays
	rm -rf $(BUILD)

-include $(shell find $(OBJ) -name '*.d' 2>/dev/null)
