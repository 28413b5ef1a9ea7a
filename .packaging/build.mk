# Installing, the Debian package and the wheel.

PREFIX ?= /usr/local
SYSCONFDIR ?= $(if $(filter /usr /usr/,$(PREFIX)),/etc,$(PREFIX:/=)/etc)
PACKAGE_BUILD := $(BUILD)/package

.PHONY: install uninstall deb wheel

MANUAL_DIR := $(OBJ)/manual
PRINT_MANUAL := $(MANUAL_DIR)/print
SUITE_FILES := $(sort $(wildcard suites/*.jsonc))

$(PRINT_MANUAL): $(patsubst %.c,$(OBJ)/%.o,$(wildcard daemon/cli/manual/*.c)) $(OBJ)/libdaemon.a
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) $^ $(DAEMON_LIBS) -o $@

$(MANUAL_DIR)/%.txt: $(PRINT_MANUAL) $(SUITE_FILES)
	$< $* '$(basename $(notdir $(SUITE_FILES)))' >$@

# Part of `all`, so that `sudo make install` has nothing left to build.
all: $(patsubst %,$(MANUAL_DIR)/%.txt,man bash zsh fish)

quoted = '$(subst ','\'',$1)'
INSTALLER = BUILD=$(call quoted,$(BUILD)) DESTDIR=$(call quoted,$(DESTDIR)) \
    PREFIX=$(call quoted,$(PREFIX)) SYSCONFDIR=$(call quoted,$(SYSCONFDIR)) sh .packaging/install

# Under sudo, nvcc is seldom on PATH and git distrusts the checkout. Building there would give a
# binary for the CPU alone that does not know its commit, so another user's build is taken as it is.
install: $(shell test -e $(BUILD)/kbenchd -a ! -O $(BUILD) || echo all) ## Install (PREFIX=/usr/local, DESTDIR=)
	@$(INSTALLER) add $(LIB_FILES:$(LIB_DIR)/%=%)
	@echo $(call quoted,Installed in $(DESTDIR)$(PREFIX)$(if $(NVCC), for the GPUs $(CUDA_ARCHS:%=sm_%), \
	    for the CPU alone: for GPUs put nvcc on PATH and build again).)

uninstall: ## Remove what `make install` put there, but not the configuration or any results
	@$(INSTALLER) remove

PACKAGE_ROOT := $(PACKAGE_BUILD)/root

# A package goes to other machines, so it has no path of this one. $1 is the GPUs to compile for.
define stage_package
@echo "Building $(if $(NVCC),with CUDA $(NVCC_VERSION),for the CPU alone, without nvcc)…"
@rm -rf $(PACKAGE_ROOT)
+@.ci/progress $(SUBMAKE) install BUILD=$(PACKAGE_BUILD) NVCC='$(NVCC)' CUPTI_DIR= \
    $(if $(NVCC),CUDA_ARCHS='$(strip $1)') DESTDIR=$(PACKAGE_ROOT) PREFIX=/usr SYSCONFDIR=/etc
endef

deb: ## Build a Debian package in build/, with code for every GPU from Ampere to Blackwell
	@command -v dpkg-shlibdeps >/dev/null || { echo "deb: install dpkg-dev first"; exit 2; }
	$(call stage_package,$(or $(ARCHS_ASKED_FOR),all))
	@sh .packaging/deb $(PACKAGE_ROOT) $(BUILD) $(NVCC_VERSION)

wheel: ## Set up, and build a wheel for pip in build/, with the libraries that it needs
	@$(SETUP) wheel
	$(call stage_package,$(CUDA_ARCHS))
	@sh .packaging/wheel $(PACKAGE_ROOT) $(BUILD) $(NVCC_VERSION)
