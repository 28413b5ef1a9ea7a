# Tests and benchmarks written in C. Each file is one program: tests/unit/test_NAME.c becomes
# $(BUILD)/tests/test_NAME. Those in a runner/ folder link with the runner, the rest with the daemon.

UNIT_TESTS := $(patsubst %.c,$(BUILD)/tests/%, \
    $(notdir $(wildcard tests/unit/test_*.c tests/unit/runner/test_*.c)))
C_BENCHMARKS := $(patsubst %.c,$(BUILD)/tests/%, \
    $(notdir $(wildcard tests/bench/bench_*.c tests/bench/runner/bench_*.c)))

DAEMON_TEST_SOURCES := $(wildcard tests/unit/test_*.c tests/bench/bench_*.c)
RUNNER_TEST_SOURCES := $(wildcard tests/unit/runner/test_*.c tests/bench/runner/bench_*.c)
DAEMON_TEST_FLAGS = $(DAEMON_FLAGS) -Itests
RUNNER_TEST_FLAGS = $(COMMON_FLAGS) $(CUDA_FLAGS) -Itests

$(DAEMON_TEST_SOURCES:%.c=$(OBJ)/%.o): $(OBJ)/%.o: %.c
	@mkdir -p $(@D)
	$(CC) $(DAEMON_TEST_FLAGS) $(CFLAGS) -MMD -MP -c $< -o $@

$(RUNNER_TEST_SOURCES:%.c=$(OBJ)/%.o): $(OBJ)/%.o: %.c $(TOOLKIT_STAMP)
	@mkdir -p $(@D)
	$(CC) $(RUNNER_TEST_FLAGS) $(CFLAGS) -MMD -MP -c $< -o $@

# $1 is the source, $2 the objects that it links with and $3 the libraries.
define test_program
$(BUILD)/tests/$(basename $(notdir $1)): $(OBJ)/$(1:.c=.o) $2
	@mkdir -p $$(@D)
	$$(CC) $$(CFLAGS) $$(LDFLAGS) -pthread $$^ $3 $(if $(filter tests/unit/%,$1),-lcmocka) \
	    -lcjson -lnettle -ldl -lm -o $$@
endef

$(foreach source,$(DAEMON_TEST_SOURCES),$(eval $(call test_program,$(source), \
    $(OBJ)/libdaemon.a,$$(DAEMON_LIBS))))
$(foreach source,$(RUNNER_TEST_SOURCES),$(eval $(call test_program,$(source), \
    $(RUNNER_OBJECTS) $(BASE_OBJECTS),$$(CUDA_LIBS) -lstdc++)))

include tests/fuzz/build.mk

.PHONY: test-programs test test-remote test-oldest-sqlite test-gpu check-kernels stress bench asan tsan

RUN_TESTS = KBENCHD_BUILD=$(BUILD) python3 tests/run.py
TESTS ?= unit integration browser

test-programs: $(UNIT_TESTS) $(REPLAYS) $(C_BENCHMARKS)

test: ## Set up, build and run the tests that need no GPU (TESTS="unit integration browser")
	@$(SETUP) test
	$(call build_here,all $(UNIT_TESTS) $(REPLAYS))
	@$(RUN_TESTS) $(TESTS)

test-remote: ## Install Slurm and sshd, and run the tests of pools and SSH hosts (as root)
	@$(SETUP) test remote
	$(call build_here,all)
	@PYTEST_ADDOPTS="-k 'test_slurm.py or test_remote.py'" $(RUN_TESTS) integration

test-oldest-sqlite: ## Run part of the tests against SQLite 3.37, which Ubuntu 22.04 has
	@$(SETUP) test
	$(call build_here,all)
	@KBENCHD_BUILD=$(BUILD) .ci/oldest-sqlite

test-gpu: ## Run the tests that need a GPU
	@nvidia-smi -L 2>/dev/null | grep -q GPU || { echo "test-gpu: this machine has no GPU"; exit 2; }
	@test -n "$(NVCC)" || { echo "test-gpu: nvcc is not on PATH"; exit 2; }
	$(call build_here,all $(UNIT_TESTS))
	@$(RUN_TESTS) gpu

check-kernels: ## Run every CUDA impl under Compute Sanitizer (OPERATORS="rope rms_norm")
	@test -n "$(NVCC)" || { echo "check-kernels: it needs a GPU, and nvcc on PATH"; exit 2; }
	$(call build_here,all)
	@KBENCHD_BUILD=$(BUILD) python3 tests/check_kernels.py $(OPERATORS)

KBENCHD_KILLS ?= 200

stress: ## Kill runs, builds, scripts, fetches, imports, migrations and backups at random moments (KBENCHD_KILLS=200)
	@$(SETUP) test
	$(call build_here,all)
	@KBENCHD_KILLS=$(KBENCHD_KILLS) PYTEST_ADDOPTS="-k test_kills.py" $(RUN_TESTS) integration

BENCH_SOURCES := $(sort $(wildcard $(foreach folder,tests/bench tests/bench/runner, \
    $(folder)/bench_$(or $(BENCH),*).py $(folder)/bench_$(or $(BENCH),*).c)))
BENCH_PROGRAMS := $(patsubst %.c,$(BUILD)/tests/%,$(notdir $(filter %.c,$(BENCH_SOURCES))))

bench: ## Run the benchmarks in tests/bench/, one at a time (BENCH=NAME for bench_NAME alone)
	@test -n "$(BENCH_SOURCES)" || { echo "bench: no tests/bench/bench_$(or $(BENCH),*)"; exit 2; }
	$(call build_here,all $(BENCH_PROGRAMS))
	@export KBENCHD_BUILD=$(BUILD) PYTHONPATH=tests PYTHONUNBUFFERED=1; status=0; \
	    for script in $(filter %.py,$(BENCH_SOURCES)); do \
	        echo "== $$script"; python3 $$script || status=1; done; \
	    for program in $(BENCH_PROGRAMS); do echo "== $$program"; $$program || status=1; done; \
	    exit $$status

# $1 is the build folder and $2 the compiler's flags.
sanitized_test = tests/sanitized $(SUBMAKE) test BUILD=$(BUILD)/$1 NVCC= \
    TESTS="$(filter-out browser,$(TESTS))" CFLAGS="$(SANITIZED_FLAGS) $2"
SANITIZED_FLAGS := -O1 -g -fno-omit-frame-pointer
ADDRESS_FLAGS := -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all

asan: ## Run the unit and integration tests under AddressSanitizer and UBSan
	+@$(call sanitized_test,asan,$(ADDRESS_FLAGS))

tsan: ## Run the unit and integration tests under ThreadSanitizer
	+@$(call sanitized_test,tsan,-fsanitize=thread)
