# The service and its command line. Every C file under daemon/ is built, and every file in
# daemon/cli/commands/ becomes a command, so adding one needs no change here.

DAEMON_FLAGS = $(COMMON_FLAGS) -Idaemon
DAEMON_LIBS = -lmicrohttpd -lsqlite3 -lcjson -lcsv -lcurl -lnettle -ldl -lm -pthread

SUPERVISOR := $(LIB_DIR)/kbench-supervisor
LIB_FILES += $(SUPERVISOR)

GENERATED := $(OBJ)/generated
DAEMON_SOURCES := $(filter-out daemon/main.c daemon/cli/manual/% daemon/supervisor/%,$(sort $(shell find daemon -name '*.c')))
DAEMON_OBJECTS := $(DAEMON_SOURCES:%.c=$(OBJ)/%.o) \
    $(addprefix $(GENERATED)/,commands.o build_info.o migrations.o web_files.o openapi.o starter.o)
COMMANDS := $(sort $(basename $(notdir $(wildcard daemon/cli/commands/*.c))))
MIGRATION_FILES := $(foreach file,$(sort $(wildcard migrations/*.sql)),$(notdir $(file))=$(file))
OPENAPI_FILES := $(foreach file,$(sort $(wildcard daemon/http/openapi/*.jsonc)),$(file)=$(file))
starter_path = $(subst /gitignore,/.gitignore,$(subst /smoke,/suites/smoke,$(1:daemon/cli/starter/%.in=%)))
STARTER_FILES := $(foreach file,$(sort $(wildcard daemon/cli/starter/*/*.in)),$(call starter_path,$(file))=$(file))
embedded_paths = $(foreach pair,$1,$(lastword $(subst =, ,$(pair))))

$(OBJ)/daemon/%.o: daemon/%.c
	@mkdir -p $(@D)
	$(CC) $(DAEMON_FLAGS) $(CFLAGS) -MMD -MP -c $< -o $@

# Each is written anew on every run of make, and replaced only where its text has changed.
.PHONY: always
$(GENERATED)/commands.c: always
	@sh daemon/generate.sh $@ commands $(COMMANDS)
$(GENERATED)/build_info.c: always
	@sh daemon/generate.sh $@ build_info
$(GENERATED)/migrations.c: always $(call embedded_paths,$(MIGRATION_FILES))
	@sh daemon/generate.sh $@ embedded embedded_migrations $(MIGRATION_FILES)
$(GENERATED)/web_files.c: always $(call embedded_paths,$(WEB_FILES))
	@sh daemon/generate.sh $@ embedded embedded_web_files $(WEB_FILES)
$(GENERATED)/openapi.c: always $(call embedded_paths,$(OPENAPI_FILES))
	@sh daemon/generate.sh $@ embedded embedded_openapi_files $(OPENAPI_FILES)
$(GENERATED)/starter.c: always $(call embedded_paths,$(STARTER_FILES))
	@sh daemon/generate.sh $@ embedded embedded_starter_files $(STARTER_FILES)
$(GENERATED)/sources.txt: always
	@sh daemon/generate.sh $@ echo $(DAEMON_SOURCES)

$(GENERATED)/%.o: $(GENERATED)/%.c
	$(CC) $(DAEMON_FLAGS) $(CFLAGS) -MMD -MP -c $< -o $@

# Everything but main(), for the unit tests too. The list of sources notices a file that is gone.
$(OBJ)/libdaemon.a: $(DAEMON_OBJECTS) $(BASE_OBJECTS) $(GENERATED)/sources.txt | $(SUPERVISOR)
	@rm -f $@
	@$(AR) qcs $@ $(filter %.o,$^)

$(BUILD)/kbenchd: $(OBJ)/daemon/main.o $(OBJ)/libdaemon.a | $(SHARE_DIR)/suites $(SHARE_DIR)/include
	$(CC) $(CFLAGS) $(LDFLAGS) $^ $(DAEMON_LIBS) -o $@

# Without sanitizers: a process that has their threads cannot enter a user namespace.
$(SUPERVISOR): $(wildcard daemon/supervisor/*.[ch] $(patsubst %,kernels/base/%.[ch],alloc error links text))
	@mkdir -p $(@D)
	$(CC) $(DAEMON_FLAGS) $(filter-out -fsanitize%,$(CFLAGS) $(LDFLAGS)) $(filter %.c,$^) -lm -o $@

$(SHARE_DIR)/suites: always
	@mkdir -p $(@D)
	@ln -sfnr suites $@

# Projects' builds find kbench.h here.
$(SHARE_DIR)/include: always
	@mkdir -p $(@D)
	@ln -sfnr kernels/include $@

all: $(BUILD)/kbenchd
