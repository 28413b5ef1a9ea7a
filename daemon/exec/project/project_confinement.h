/* project_confinement.h: what the service keeps a project's code from (docs/security.md). */
#pragma once

#include "config/config.h"

typedef struct {
    const char *data, *suites; /* `data` is absolute, without links */
    const char *config_file;   /* may be NULL */
} service_paths;

/* Gives each project without "confine": false its confinement, and logs whether that is in force.
 * Call it before any thread uses `cfg`. */
bool projects_confine(config *cfg, const service_paths *paths, kb_error *err);
