/* manifest.h: a project's kbench.json (docs/reference/projects.md), checked. */
#pragma once

#include "util/jsonc.h"
#include "util/strv.h"

#define MANIFEST_NAME "kbench.json"

/* It owns its strings. Paths are relative to the project's folder. */
typedef struct {
    char *name;          /* NULL where not given */
    char *build_command; /* one line for a shell; NULL for no build */
    double build_timeout_s;
    strv plugins;
    char *python_path; /* folders separated by ":"; NULL for the default */
    char *suites;
    strv harness; /* see harness.h */
} manifest;

enum { MANIFEST_DEFAULT_BUILD_TIMEOUT_S = 1800 };

manifest *manifest_read(const jsonc *doc, kb_error *err); /* NULL on failure */
void manifest_free(manifest *m);                          /* accepts NULL */
