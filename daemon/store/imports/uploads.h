/* uploads.h: a whole run, out of one database and into another. Its JSON is that of
 * import/formats/upload.c. */
#pragma once

#include "model/run_record.h"
#include "store/runs/runs.h"
#include "util/strmap.h"

/* The JSON of a run that has ended. The caller adds the count of its `results`. */
cJSON *store_upload_describe(store_tx *tx, int64_t id);

/* Calls `visit` with each result of a paired run. */
void store_upload_each_result(store_tx *tx, int64_t run, void (*visit)(void *, const cJSON *),
                              void *context);

/* A run that is being written. The maps lead from the file's ids to ours. */
typedef struct {
    int64_t run;
    strmap jobs, pairs;
} store_upload;

store_new_run store_upload_new_run(const run_record *run, const char *uploaded_by); /* borrows */

/* Adds a hidden run with its jobs, log and acceptances, but with no verdict. Call
 * store_upload_free() afterwards. */
store_upload store_upload_begin(store_tx *tx, const store_new_run *added, const run_record *run);
void store_upload_free(store_upload *upload);

/* As store_result_insert(). Only a paired run gets cases, which its report is made from: history
 * without them is never measured again or bisected. */
void store_upload_add_result(store_tx *tx, store_upload *upload, int64_t series, cJSON *result);
