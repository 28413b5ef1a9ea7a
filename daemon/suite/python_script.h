/* python_script.h: a `script` benchmark: Python files that are run with their timing helpers taken
 * over. Private to this folder. */
#pragma once

#include "suite/target.h"
#include "util/jsonc.h"
#include "util/strv.h"

typedef struct {
    strv paths, names; /* of each file */
} python_scripts;

bool python_script_check(const jsonc *doc, const cJSON *node, kb_error *err);

void python_scripts_add(python_scripts *scripts, const cJSON *node, const char *path);
void python_scripts_free(python_scripts *scripts);

/* Replaces them by the files in `folder` that the pattern matches. False, with no change, if none.
 */
bool python_scripts_find(python_scripts *scripts, const cJSON *node, const char *folder);

/* The case (see case.h) of one of them, which the caller frees. `filter` is for its calls. */
cJSON *python_script_case(const python_scripts *scripts, size_t index, const cJSON *node,
                          const suite_target *target, const char *filter);
