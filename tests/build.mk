# Tests and benchmarks written in C. Each file is one program: tests/unit/test_NAME.c becomes
# $(BUILD)/tests/test_NAME. Those in a runner/ folder link with the runner, the rest with the daemon.

UNIT_TESTS := $(patsubst %.c,$(BUILD)/tests/%, \
    $(notdir $(wildcard tests/unit/test_*.c tests/unit/runner/test_*.c)))
C_BENCHMARKS := $(patsubst %.c,$(BUILD)/tests/%, \
    $(notdir $(wildcard tests/bench/bench_*.c tests/bench/runner/bench_*.c)))

DAEMON_TEST_SOURCES := $(wildcard tests/unit/test_*.c tests/bench/bench_*.c)
RUNNER_TEST_SOURCES := $(wildcard tests/unit/runner/test_*.c tests/bench/runner/bench_*.c)
DAEMON_TEST_FLAGS = $(COMMON_FLAGS) -Idaemon $(DAEMON_FLAGS) -Itests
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
	    -lcjson -ldl -lm -o $$@
endef

$(foreach source,$(DAEMON_TEST_SOURCES),$(eval $(call test_program,$(source), \
    $(OBJ)/libdaemon.a $(BASE_OBJECTS),$$(DAEMON_LIBS))))
$(foreach source,$(RUNNER_TEST_SOURCES),$(eval $(call test_program,$(source), \
    $(RUNNER_OBJECTS) $(BASE_OBJECTS),$$(CUDA_LIBS) -lstdc++)))
