/* import.h: reads a file of results, in any known format, as native results one at a time.
 * It knows nothing of HTTP or SQL, keeps no state, and so may be used from any thread. */
#pragma once

#include <stddef.h>

#include "import/options.h"

typedef struct {
    const char *format; /* its id */
    bool used_name;     /* the results depend on the file's name */
} import_findings;

/* Visits every result, in the file's order. An error may come after some were visited; it names
 * the place and the cause. A file with no results is an error. Whatever was left out or assumed is
 * appended, as strings, to the array `warnings`, which may be NULL, as may `found`. */
bool import_read(const char *bytes, size_t length, const import_defaults *defaults,
                 import_visitor visit, void *context, cJSON *warnings, import_findings *found,
                 kb_error *err);
