/* registry.h: the operators and impls of every plug-in that this process has loaded.
 * They are copies in today's layout, whatever header the plug-in was built against. */
#pragma once

#include "base/error.h"
#include "kbench.h"

typedef struct {
    kb_impl impl;
    const char *compiler;
    int plugin;
    bool hosted; /* added by the process that hosts the runner, and not loaded from a library */
} registered_impl;

/* What is added from now on comes from the plug-in at this place in hello's list. */
enum { NO_PLUGIN = -1 };
void registry_credit(int plugin);
int registry_plugin_of(const kb_operator *op);

bool registry_load_built_in(kb_error *err); /* operators/ beside this library */
bool registry_load(const char *path, kb_error *err);
bool registry_add(const kb_plugin *plugin, bool hosted, kb_error *err);

/* Pointers last until the next plug-in is added. Each gives NULL past the end, or if unknown. */
const kb_operator *registry_operator_at(size_t index);
const registered_impl *registry_impl_at(size_t index);
const kb_operator *registry_find_operator(const char *name);
const registered_impl *registry_find_impl(const char *operator_name, const char *name);
