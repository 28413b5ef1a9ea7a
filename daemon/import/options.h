/* options.h: what the caller of an import supplies. */
#pragma once

#include <cjson/cJSON.h>
#include <stdbool.h>

#include "base/error.h"
#include "util/strmap.h"

/* What the uploader knows and the file may lack. Each may be NULL. A value in the file wins. */
typedef struct {
    const char *project, *operator, * commit, *branch, *device;
    const char *time;    /* of the run, as ISO 8601 */
    const char *unit;    /* of measurements whose unit the file does not give */
    const char *better;  /* "lower" or "higher", for measurements whose direction is not known */
    const char *name;    /* the file's name, which names the operator in some formats */
    const char *params;  /* "M,N,K": which columns of a table are params */
    const char *columns; /* "gpu=device,t=value:ms", or the same as a JSON object */
    const char *format;  /* a format's id; by default it is found from the content */
    strmap *param_types; /* shared by files that are compared, to find "4096" against 4096 */
    /* Borrows the run of a file that `--upload` wrote, before its results are visited. It gets the
     * import_visitor's context. */
    bool (*visit_run)(void *context, const cJSON *run, kb_error *err);
    /* Leaves it in the result that has it, for a caller that splits it off later. */
    bool keeps_peak_memory;
} import_defaults;

/* Borrows `result`, and may change it. It has been checked, and has `project`, `operator`, `impl`,
 * `params`, `device`, `timing` ("" for what is not known) and `status`. If measured it has a
 * `verdict`, and `median_ns` or else `metric`, `value`, `unit` and `better`. `commit`, `branch` and
 * `time` are there if known. Returning false ends the reading, with the place in the file put
 * before the message. */
typedef bool (*import_visitor)(void *context, cJSON *result, kb_error *err);
