# Installing, and the Debian package.

PREFIX ?= /usr/local
SYSCONFDIR ?= $(if $(filter /usr /usr/,$(PREFIX)),/etc,$(PREFIX:/=)/etc)
PACKAGE_BUILD := $(BUILD)/package

.PHONY: install uninstall deb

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

# A package goes to other machines, so it has code for every GPU and no path of this one.
PACKAGE_ARCHS := $(if $(filter file,$(origin CUDA_ARCHS)),all,$(CUDA_ARCHS))
PACKAGE_ROOT := $(PACKAGE_BUILD)/root

deb: ## Build a Debian package in build/, with code for every GPU from Ampere to Blackwell
	@command -v dpkg-shlibdeps >/dev/null || { echo "deb: install dpkg-dev first"; exit 2; }
	@echo "Building $(if $(NVCC),with CUDA $(NVCC_VERSION),for the CPU alone, without nvcc)…"
	@rm -rf $(PACKAGE_ROOT)
	+@$(SUBMAKE) install BUILD=$(PACKAGE_BUILD) NVCC='$(NVCC)' CUPTI_DIR= \
	    $(if $(NVCC),CUDA_ARCHS='$(PACKAGE_ARCHS)') DESTDIR=$(PACKAGE_ROOT) PREFIX=/usr SYSCONFDIR=/etc >/dev/null
	@sh .packaging/deb $(PACKAGE_ROOT) $(BUILD) $(NVCC_VERSION)
