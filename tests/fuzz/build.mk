# Each tests/fuzz/fuzz_NAME.c becomes $(BUILD)/tests/replay_NAME, which `make test` runs on the kept
# inputs, and under `make fuzz` also fuzz_NAME, with libFuzzer.

FUZZ_NAMES := $(patsubst tests/fuzz/fuzz_%.c,%,$(wildcard tests/fuzz/fuzz_*.c))
REPLAYS := $(FUZZ_NAMES:%=$(BUILD)/tests/replay_%)
FUZZ_OBJ := $(OBJ)/tests/fuzz

$(FUZZ_OBJ)/%.o: tests/fuzz/%.c
	@mkdir -p $(@D)
	$(CC) $(DAEMON_TEST_FLAGS) $(CFLAGS) -MMD -MP -c $< -o $@

# The functions that each target has stand-ins for, and what it links with.
FUZZ_WRAPPED := child_start child_has_ended child_stop child_close usleep \
    curl_easy_setopt curl_easy_perform curl_easy_getinfo
FUZZ_WRAPPED_request := $(FUZZ_WRAPPED) respond_stream MHD_lookup_connection_value \
    MHD_get_connection_values_n MHD_create_response_from_buffer
FUZZ_WRAPPED_runner := registry_load_built_in dlopen dlerror machine_free_bytes
FUZZ_PARTS := $(FUZZ_OBJ)/fakes.o $(FUZZ_OBJ)/scratch.o $(OBJ)/libdaemon.a
FUZZ_PARTS_runner := $(RUNNER_OBJECTS) $(BASE_OBJECTS)
FUZZ_LIBS_runner = $(CUDA_LIBS) -lstdc++ -lcjson -lnettle -ldl -lm -pthread

for_target = $(or $($1_$*),$($1))
LINK_TARGET = $(CC) $(CFLAGS) $(LDFLAGS) $^ $(or $(FUZZ_LIBS_$*),$(DAEMON_LIBS)) \
    $(patsubst %,-Xlinker --wrap=%,$(call for_target,FUZZ_WRAPPED)) -o $@

$(REPLAYS): $(BUILD)/tests/replay_%: $(FUZZ_OBJ)/fuzz_%.o $(FUZZ_OBJ)/fuzz.o $(FUZZ_OBJ)/replay.o \
    $$(call for_target,FUZZ_PARTS)
	@mkdir -p $(@D)
	$(LINK_TARGET)

$(BUILD)/tests/fuzz_%: $(FUZZ_OBJ)/fuzz_%.o $(FUZZ_OBJ)/fuzz.o $(FUZZ_OBJ)/mutator.o \
    $$(call for_target,FUZZ_PARTS)
	@mkdir -p $(@D)
	$(LINK_TARGET) -fsanitize=fuzzer

.PHONY: fuzz
FUZZ ?= $(FUZZ_NAMES)
FUZZ_SECONDS ?= 600

fuzz: ## Fuzz the parsers, one target at a time (FUZZ=NAME, FUZZ_SECONDS=600 for each)
	@test -z "$(filter-out $(FUZZ_NAMES),$(FUZZ))" || { echo "fuzz: FUZZ may name $(FUZZ_NAMES)"; exit 2; }
	@$(SETUP) fuzz
	+@$(SUBMAKE) all $(FUZZ:%=$(BUILD)/fuzz/tests/fuzz_%) BUILD=$(BUILD)/fuzz NVCC= CC=clang \
	    CFLAGS="$(SANITIZED_FLAGS) $(ADDRESS_FLAGS) -fsanitize=fuzzer-no-link"
	@tests/fuzz/run $(BUILD)/fuzz $(FUZZ_SECONDS) $(FUZZ)
