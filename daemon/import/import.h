/* import.h: reads a file of results, in any known format, as native results one at a time.
 * It knows nothing of HTTP or SQL, keeps no state, and so may be used from any thread. */
#pragma once

#include <cjson/cJSON.h>
#include <stdbool.h>
#include <stddef.h>

#include "base/error.h"

/* What the uploader knows and the file may lack. Each may be NULL. The file's own word wins. */
typedef struct {
    const char *project, *operator, * commit, *branch, *device;
    const char *time;   /* of the run, as ISO 8601 */
    const char *unit;   /* of figures whose unit the file does not give */
    const char *better; /* "lower" or "higher", for figures whose direction is not known */
    const char *name;   /* the file's name, which is all that names the operator in some formats */
    const char *params; /* "M,N,K": which columns are params, in a table that does not mark them */
    const char *format; /* a format's id; by default it is found from the content */
} import_defaults;

/* Borrows `result`, and may change it. It has been checked, and has `project`, `operator`, `impl`,
 * `params`, `device`, `timing` ("" for what is not known) and `status`. If measured it has a
 * `verdict`, and `median_ns` or else `metric`, `value`, `unit` and `better`. `commit`, `branch` and
 * `time` are there if known. Returning false ends the reading, with the place in the file put
 * before the message. */
typedef bool (*import_visitor)(void *context, cJSON *result, kb_error *err);

/* Visits every result, in the file's order. An error may come after some were visited; it names
 * the place and the cause. A file with no results is an error. Whatever was left out or assumed is
 * appended, as strings, to the array `warnings`, which may be NULL. */
bool import_read(const char *bytes, size_t length, const import_defaults *defaults,
                 import_visitor visit, void *context, cJSON *warnings, kb_error *err);

typedef struct {
    const char *format; /* its id */
    bool used_name;     /* the results depend on the file's name */
} import_findings;

/* The same, and tells what kind of file it was. */
bool import_examine(const char *bytes, size_t length, const import_defaults *defaults,
                    import_visitor visit, void *context, cJSON *warnings, import_findings *found,
                    kb_error *err);
