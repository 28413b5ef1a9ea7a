/* script_search.h: guesses from their text which of a repository's files are benchmark scripts that
 * kbenchd can time (docs/reference/scripts.md). Nothing is run. The user reviews the outcome. */
#pragma once

#include "base/json.h"

typedef struct {
    const char *path;
    const char *obstacle; /* why it is unlikely to run as it is, or NULL */
} found_script;

typedef struct {
    found_script *items; /* in the order of `paths`; the caller frees the array */
    size_t count, capacity;
} found_scripts;

/* `paths` is an array of the files under `folder`, which the answer borrows. */
found_scripts script_search(const char *folder, const cJSON *paths);
