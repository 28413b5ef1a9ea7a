/* imports.h: writing and deleting many results in short transactions.
 *
 * An import adds hidden runs and their results, makes their points, shows the runs in one step and
 * then settles the summaries. A deletion hides runs in one step, sweeps and settles. So whatever
 * was interrupted is put right by sweeping and settling. One thread at a time may do any of this.
 */
#pragma once

#include "store/runs/runs.h"

typedef struct {
    int64_t id; /* 0 where there is none */
    bool visible, on_default_branch;
} store_import_run;

/* Fails the transaction where the run that has this UUID is of another project, branch or commit.
 * A hidden one learns the commits that it lacked. */
store_import_run store_import_find_run(store_tx *tx, const store_new_run *wanted);

/* Whether a shown run with this UUID, or one that continues it, has the result already. */
bool store_import_has_result(store_tx *tx, const char *uuid, int64_t series, const cJSON *result);
#define CONTINUED_RUN_MARK "+"

/* For a run that was exported in another state than `done`. */
void store_import_end_run(store_tx *tx, int64_t id, const char *state, const char *message);

/* As store_series_for(), and notes that the series' summary will need settling. */
int64_t store_import_series(store_tx *tx, const cJSON *identity, const cJSON *result);

/* Of the import's new series, how many differ from a shown one only in letter case. If any do, the
 * caller frees the names that are given of one such pair. Call it before store_import_show(). */
int64_t store_import_case_twins(store_tx *tx, char **new_name, char **old_name);

/* Counts the results that follow `after_result` in their runs. */
void store_import_count(store_tx *tx, int64_t after_result);

/* Start from {.first_result}, where all of the import's results come after that one. */
typedef struct {
    int64_t first_result, series, after_result;
} store_import_cursor;

/* Each does a small piece of its work, and gives false when none is left. */
bool store_import_make_points(store_tx *tx, store_import_cursor *cursor);
bool store_import_sweep(store_tx *tx);
bool store_import_settle(store_tx *tx);

typedef struct {
    const char *digest, *format, *name, *requested_by;
    int64_t results;
    const cJSON *warnings;
} store_new_import;

int64_t store_import_show(store_tx *tx, const store_new_import *import);

/* A larger page cache for the writer, until it is called with false. */
void store_import_use_cache(store_tx *tx, bool large);

int64_t store_import_by_digest(store_tx *tx, const char *digest); /* 0 where there is none */
cJSON *store_import_list(store_tx *tx, store_page *page);

/* Each fails the transaction where there is no such thing, or a run has not ended. */
cJSON *store_import_get(store_tx *tx, int64_t id);
void store_import_hide(store_tx *tx, int64_t id);
void store_run_hide(store_tx *tx, int64_t id);

/* Adds to each result what else an import needs to make its run and its series again. */
void store_export_complete(store_tx *tx, cJSON *results);
