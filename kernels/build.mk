# The runner, and one plug-in for each folder that has an operator.c. Without nvcc (or with NVCC=)
# they are built for the host alone.

NVCC ?= $(shell command -v nvcc)
# Machine code for each of these, and PTX of the first for every other GPU.
CUDA_ARCHS ?= 80 90a
NVCCFLAGS ?= -O3 -lineinfo

KERNEL_FLAGS = -fPIC -fvisibility=hidden
OPERATOR_DIRS := $(patsubst %/operator.c,%,$(wildcard kernels/*/operator.c))
BASE_OBJECTS := $(patsubst %.c,$(OBJ)/%.o,$(wildcard kernels/base/*.c))
RUNNER_SOURCES := $(filter-out %/main.c,$(wildcard kernels/runner/*.c kernels/runner/host/*.c))

ifneq ($(NVCC),)
CUDA_HOME ?= $(abspath $(dir $(realpath $(NVCC)))..)
CUDA_ROOTS := $(CUDA_HOME) $(CUDA_HOME)/extras/CUPTI $(wildcard $(CUDA_HOME)/targets/*)
# Debian's toolkit lives in /usr, which the compiler searches anyway.
CUDA_INCLUDE_DIRS := $(filter-out /usr/include,$(wildcard $(CUDA_ROOTS:=/include)))
CUDA_LIB_DIRS := $(filter-out /usr/lib%,$(wildcard $(CUDA_ROOTS:=/lib64) $(CUDA_ROOTS:=/lib)))
NVCC_VERSION := $(shell $(NVCC) --version | sed -n 's/.*, V//p')
CUDA_FLAGS := -DKB_WITH_CUDA '-DKB_COMPILER="nvcc $(NVCC_VERSION)"' \
    $(addprefix -isystem ,$(CUDA_INCLUDE_DIRS))
CUDA_LIBS := $(addprefix -L,$(CUDA_LIB_DIRS)) -lcudart_static -lstdc++ -lrt -ldl \
    -Wl,--exclude-libs,ALL
COMPILE_CUDA = $(NVCC) -std=c++20 $(NVCCFLAGS) $(if $(WERROR),-Werror all-warnings) \
    $(foreach arch,$(CUDA_ARCHS),-gencode arch=compute_$(arch),code=sm_$(arch)) \
    -gencode arch=compute_$(firstword $(CUDA_ARCHS)),code=compute_$(firstword $(CUDA_ARCHS)) \
    -DKB_WITH_CUDA -Ikernels -Ikernels/include $(addprefix -Xcompiler ,$(KERNEL_FLAGS) -Wall) \
    -MMD -MP -x cu
COMPILE_MATH = $(COMPILE_CUDA)
RUNNER_SOURCES += $(wildcard kernels/runner/cuda/*.c kernels/runner/cuda/*.cu)
else
COMPILE_MATH = $(COMPILE_KERNEL_C)
endif
COMPILE_KERNEL_C = $(CC) $(COMMON_FLAGS) $(CUDA_FLAGS) $(CFLAGS) $(KERNEL_FLAGS) -MMD -MP

RUNNER_OBJECTS := $(patsubst %,$(OBJ)/%.o,$(basename $(RUNNER_SOURCES)))
OPERATOR_PLUGINS := $(patsubst kernels/%,$(LIB_DIR)/operators/%.so,$(OPERATOR_DIRS))

# Installing or removing the toolkit, or naming other GPUs, must rebuild what depends on it.
TOOLKIT_STAMP := $(OBJ)/toolkit-$(or $(NVCC_VERSION),none)-$(subst $() ,-,$(CUDA_ARCHS))
$(TOOLKIT_STAMP):
	@mkdir -p $(@D)
	@rm -f $(OBJ)/toolkit-*
	@touch $@

$(OBJ)/kernels/%.o: kernels/%.c $(TOOLKIT_STAMP)
	@mkdir -p $(@D)
	$(COMPILE_KERNEL_C) -c $< -o $@

$(OBJ)/kernels/%.o: kernels/%.cu $(TOOLKIT_STAMP)
	@mkdir -p $(@D)
	$(COMPILE_CUDA) -c $< -o $@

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
$(LIB_DIR)/operators/%.so: $$(call operator_objects,kernels/$$*)
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) -shared -pthread $^ $(CUDA_LIBS) -lm -o $@

# The run path lets the timer find the toolkit's CUPTI where the process has loaded none.
$(LIB_DIR)/libkbench.so: $(RUNNER_OBJECTS) $(BASE_OBJECTS)
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) -shared -pthread $^ $(CUDA_LIBS) -lcjson -lstdc++ -ldl -lm \
	    $(foreach dir,$(CUDA_LIB_DIRS),-Wl,-rpath,$(dir)) -o $@

$(LIB_DIR)/kbench-runner: $(OBJ)/kernels/runner/main.o $(LIB_DIR)/libkbench.so
	$(CC) $(CFLAGS) $(LDFLAGS) $< -L$(LIB_DIR) -lkbench '-Wl,-rpath,$$ORIGIN' -o $@

all: $(BASE_OBJECTS) $(OPERATOR_PLUGINS) $(if $(RUNNER_SOURCES),$(LIB_DIR)/kbench-runner)

# What a Python process needs to host the runner, and each operator's peers.
PYTHON_FILES := $(wildcard kernels/python/*.py kernels/python/kbench/*.py) \
    kernels/python/kbench/py.typed
$(LIB_DIR)/python/%: kernels/python/%
	@install -D -m 644 $< $@

$(LIB_DIR)/peers/%.py: kernels/%/peers.py
	@install -D -m 644 $< $@

all: $(PYTHON_FILES:kernels/%=$(LIB_DIR)/%) \
    $(patsubst kernels/%/peers.py,$(LIB_DIR)/peers/%.py,$(wildcard kernels/*/peers.py))
