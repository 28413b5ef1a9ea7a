# The runner, and one plug-in for each folder that has an operator.c. Without nvcc (or with NVCC=)
# they are built for the host alone.

# These targets go on with the toolkit and the GPUs that the build was made for.
ifneq ($(filter install $(GOALS_HERE),$(MAKECMDGOALS)),)
include $(wildcard $(OBJ)/toolkit-*)
endif

# Device code takes most of a build's time, so what no GPU here could run is left out.
ifneq ($(filter $(GOALS_HERE),$(MAKECMDGOALS)),)
GPUS_HERE := $(sort $(shell nvidia-smi --query-gpu=compute_cap --format=csv,noheader 2>/dev/null | \
    sed -nE 's/^([0-9]+)\.([0-9])$$/\1\2/p'))
ifeq ($(GPUS_HERE)$(origin NVCC)$(origin CUDA_ARCHS),undefinedundefined)
NVCC :=
WHY_NO_CUDA := there is no GPU here
endif
endif

NVCC ?= $(shell command -v nvcc)
ARCHS_ASKED_FOR := $(CUDA_ARCHS)
# Machine code for each of these, and PTX of the first for every other GPU.
CUDA_ARCHS ?= $(or $(ARCHS_HERE),80 90a)
NVCCFLAGS ?= -O3 -lineinfo

KERNEL_FLAGS = -fPIC -fvisibility=hidden
OPERATOR_DIRS := $(patsubst %/operator.c,%,$(wildcard kernels/operators/*/operator.c))
BASE_OBJECTS := $(patsubst %.c,$(OBJ)/%.o,$(wildcard kernels/base/*.c))
RUNNER_SOURCES := $(filter-out %/main.c,$(wildcard kernels/runner/*.c kernels/runner/host/*.c))

ifneq ($(NVCC),)
NVCC_VERSION := $(shell $(NVCC) --version | sed -n 's/.*, V//p')
CUDA_MAJOR := $(firstword $(subst ., ,$(NVCC_VERSION)))
ifneq ($(filter-out 12 13,$(or $(CUDA_MAJOR),none)),)
$(error $(NVCC) is not the nvcc of CUDA 12 or 13. Name one with NVCC=PATH, or build for the CPU \
    alone with NVCC=)
endif
# Ampere to Blackwell, as far as this nvcc knows them.
KNOWN_ARCHS := \
    $(shell $(NVCC) --list-gpu-code | sed -nE 's/^sm_(8[0-9]|90|1[0-2][0-9])$$/\1/p' | sort -n)
ifeq ($(CUDA_ARCHS),all)
override CUDA_ARCHS := $(KNOWN_ARCHS)
endif
# A GPU that is newer than this nvcc takes the PTX of 80.
ARCHS_HERE := \
    $(filter $(if $(filter-out $(KNOWN_ARCHS),$(GPUS_HERE)),80) $(GPUS_HERE),$(KNOWN_ARCHS))
# A build that was made for another machine's GPUs alone gains this machine's.
ifeq ($(origin CUDA_ARCHS)$(filter 80,$(firstword $(CUDA_ARCHS))),file)
CUDA_ARCHS := $(strip $(filter-out $(CUDA_ARCHS),$(ARCHS_HERE)) $(CUDA_ARCHS))
endif
# Hopper's own instructions take 90a. With 90, its kernels would be built empty.
override CUDA_ARCHS := $(patsubst 90,90a,$(if $(filter 90a,$(CUDA_ARCHS)), \
    $(filter-out 90,$(CUDA_ARCHS)),$(CUDA_ARCHS)))

# Headers and libraries must be this nvcc's own, whichever toolkit the environment's CUDA_HOME names.
# It is asked where it lives, since the command may be a script or ccache that starts it elsewhere.
NVCC_HOME := $(shell $(NVCC) --dryrun -E -x cu /dev/null 2>&1 | sed -n 's/^.. _HERE_=//p')
NVCC_PROGRAM := $(or $(NVCC_HOME:%=%/nvcc),$(shell command -v $(lastword $(NVCC))))
TOOLKIT := $(abspath $(dir $(realpath $(NVCC_PROGRAM)))..)
# Only folders that hold CUDA's are used: the others of a conda environment would hide the system's.
TOOLKIT_ROOTS := $(wildcard $(TOOLKIT)/targets/*) $(TOOLKIT) $(TOOLKIT)/extras/CUPTI
# Debian's toolkit lives in /usr, which the compiler and the loader search anyway.
toolkit_folder_of = $(filter-out /usr/include /usr/lib /usr/lib64,$(patsubst %/,%,$(dir $(firstword \
    $(wildcard $(foreach root,$(TOOLKIT_ROOTS),$(addprefix $(root)/,$1)))))))
CUDA_INCLUDE_DIRS := $(sort $(call toolkit_folder_of,include/cuda_runtime.h) \
    $(call toolkit_folder_of,include/cupti.h))
CUDA_LIB_DIRS := $(call toolkit_folder_of,lib64/libcudart_static.a lib/libcudart_static.a)
# Where the timer looks for CUPTI: in this toolkit, then where NVIDIA's installers put one.
CUPTI_DIR ?= $(call toolkit_folder_of,lib64/libcupti.so* lib/libcupti.so*)
CUPTI_RUN_PATH := $(CUPTI_DIR) $(foreach root,/usr/local/cuda-$(CUDA_MAJOR) /usr/local/cuda, \
    $(root)/lib64 $(root)/extras/CUPTI/lib64)
CUDA_FLAGS := -DKB_WITH_CUDA '-DKB_COMPILER="nvcc $(NVCC_VERSION)"' \
    $(addprefix -isystem ,$(CUDA_INCLUDE_DIRS))
CUDA_LIBS := $(addprefix -L,$(CUDA_LIB_DIRS)) -lcudart_static -lstdc++ -lrt -ldl \
    -Wl,--exclude-libs,ALL
COMPILE_CUDA = $(NVCC) -std=c++20 $(NVCCFLAGS) $(if $(WERROR),-Werror all-warnings) \
    $(foreach arch,$(CUDA_ARCHS),-gencode arch=compute_$(arch),code=sm_$(arch)) \
    -gencode arch=compute_$(firstword $(CUDA_ARCHS)),code=compute_$(firstword $(CUDA_ARCHS)) \
    -DKB_WITH_CUDA -Ikernels -Ikernels/include -Ikernels/operators \
    $(addprefix -Xcompiler ,$(KERNEL_FLAGS) -Wall) -MMD -MP -x cu
COMPILE_MATH = $(COMPILE_CUDA)
RUNNER_SOURCES += $(wildcard kernels/runner/cuda/*.c kernels/runner/cuda/*.cu)
else
COMPILE_MATH = $(COMPILE_KERNEL_C)
endif
BUILT_FOR = $(if $(NVCC),with CUDA $(NVCC_VERSION) for $(CUDA_ARCHS:%=sm_%),for the CPU alone \
    ($(or $(WHY_NO_CUDA),without nvcc)))
COMPILE_KERNEL_C = $(CC) $(COMMON_FLAGS) $(CUDA_FLAGS) $(CFLAGS) $(KERNEL_FLAGS) -MMD -MP

RUNNER_OBJECTS := $(patsubst %,$(OBJ)/%.o,$(basename $(RUNNER_SOURCES)))
OPERATOR_PLUGINS := $(patsubst kernels/%,$(LIB_DIR)/%.so,$(OPERATOR_DIRS))

# Installing or removing the toolkit, or naming other GPUs, must rebuild what depends on it.
TOOLKIT_STAMP := $(OBJ)/toolkit-$(or $(NVCC_VERSION),none)-$(subst $() ,-,$(CUDA_ARCHS))
# .SECONDARY would let it stay missing, so it then hangs on a target that is always run.
$(TOOLKIT_STAMP): $(if $(wildcard $(TOOLKIT_STAMP)),,always)
	@mkdir -p $(@D)
	@rm -f $(OBJ)/toolkit-*
	@printf '%s\n' $(if $(NVCC),'NVCC ?= $(NVCC)' 'CUDA_ARCHS ?= $(CUDA_ARCHS)') >$@

$(OBJ)/kernels/%.o: kernels/%.c $(TOOLKIT_STAMP)
	@mkdir -p $(@D)
	$(COMPILE_KERNEL_C) -c $< -o $@

# ptxas has no switch for its note that it has added a fence before a wgmma, which is harmless.
$(OBJ)/kernels/%.o: kernels/%.cu $(TOOLKIT_STAMP)
	@mkdir -p $(@D)
	$(COMPILE_CUDA) -c $< -o $@ 2>$@.log || { cat $@.log >&2; exit 1; }
	@sed '/^ptxas info *: (C7519)/d' $@.log >&2

# math.c is built twice and draw.c once, for the host and the GPU alike: see kbench_math.h.
$(OBJ)/kernels/%.double.o: kernels/%.c $(TOOLKIT_STAMP)
	@mkdir -p $(@D)
	$(COMPILE_MATH) -DKB_REFERENCE -c $< -o $@

$(OBJ)/kernels/%.float.o: kernels/%.c $(TOOLKIT_STAMP)
	@mkdir -p $(@D)
	$(COMPILE_MATH) -c $< -o $@

operator_objects = $(patsubst %,$(OBJ)/%.o, \
    $(basename $(filter-out %/math.c %/draw.c,$(wildcard $1/*.c $(if $(NVCC),$1/*.cu)))) \
    $(patsubst %.c,%.double,$(wildcard $1/math.c $1/draw.c)) \
    $(patsubst %.c,%.float,$(wildcard $1/math.c)))

.SECONDEXPANSION:
$(LIB_DIR)/operators/%.so: $$(call operator_objects,kernels/operators/$$*)
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) -shared -pthread $^ $(CUDA_LIBS) -lm -o $@

$(OBJ)/run-path.txt: always
	@sh daemon/generate.sh $@ echo $(CUPTI_RUN_PATH)

$(LIB_DIR)/libkbench.so: $(RUNNER_OBJECTS) $(BASE_OBJECTS) $(OBJ)/run-path.txt
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) -shared -pthread $(filter %.o,$^) $(CUDA_LIBS) -lcjson -lnettle -lstdc++ \
	    -ldl -lm $(foreach dir,$(CUPTI_RUN_PATH),-Wl,-rpath,$(dir)) -o $@

$(LIB_DIR)/kbench-runner: $(OBJ)/kernels/runner/main.o $(LIB_DIR)/libkbench.so
	$(CC) $(CFLAGS) $(LDFLAGS) $< -L$(LIB_DIR) -lkbench '-Wl,-rpath,$$ORIGIN' -o $@

# It is preloaded into any program, even in a container with an older libc. So it has no sanitizer
# from CFLAGS, and no symbol versions. Its dlopen() needs the tail calls of -O2.
$(LIB_DIR)/libkbench-cache-guard.so: $(wildcard kernels/cache_guard/*.[ch])
	@mkdir -p $(@D)
	$(CC) $(COMMON_FLAGS) $(KERNEL_FLAGS) -O2 -ftls-model=initial-exec -shared -nostdlib \
	    $(filter %.c,$^) -Wl,--no-as-needed -l:libdl.so.2 -lgcc -o $@

$(LIB_DIR)/kbench-visible-gpus: $(OBJ)/kernels/visible_gpus/main.o
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) $< -ldl -o $@

# What a Python process needs to host the runner, and each operator's peers.
PYTHON_FILES := $(wildcard kernels/python/*.py kernels/python/*/*.py) \
    kernels/python/kbench/py.typed
$(LIB_DIR)/python/%: kernels/python/%
	@install -D -m 644 $< $@

PYTHON_STARTERS := $(addprefix $(LIB_DIR)/python/startup/,run build-home bin/python bin/python3)
$(filter-out %/python3,$(PYTHON_STARTERS)): $(LIB_DIR)/python/%: kernels/python/%
	@install -D -m 755 $< $@
$(filter %/python3,$(PYTHON_STARTERS)): kernels/python/startup/bin/python
	@install -D -m 755 $< $@

$(LIB_DIR)/peers/%.py: kernels/operators/%/peers.py
	@install -D -m 644 $< $@

LIB_FILES := $(OPERATOR_PLUGINS) $(LIB_DIR)/libkbench.so $(LIB_DIR)/kbench-runner \
    $(LIB_DIR)/libkbench-cache-guard.so $(LIB_DIR)/kbench-visible-gpus \
    $(PYTHON_FILES:kernels/%=$(LIB_DIR)/%) $(PYTHON_STARTERS) \
    $(patsubst kernels/operators/%/peers.py,$(LIB_DIR)/peers/%.py, \
        $(wildcard kernels/operators/*/peers.py))
all: $(LIB_FILES)
