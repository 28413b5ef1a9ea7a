/* compare_rows.h: results with only what comparing needs. Each one's detail has the `suite` of its
 * run. The caller frees each list. */
#pragma once

#include "model/result.h"
#include "store/results/series.h"
#include "util/strv.h"

/* One run, or else every run of a commit. */
typedef struct {
    int64_t run;
    bool base_of_pair;   /* with `run`: the base side of a paired run, in place of its head */
    const char *commit;  /* or a prefix */
    const char *project; /* may be NULL if that is unambiguous */
    bool hidden;         /* `run` is being imported, and is not shown yet */
} store_side;

typedef struct {
    int64_t id;
    char *project, *commit, *suite, *filter; /* all but `project` may be NULL */
    bool partial;                   /* it chose among its suite's cases by more than a filter */
    strv devices, finished_devices; /* the models of its jobs, and of those that are done */
} side_run;

typedef struct {
    side_run *items; /* newest first */
    size_t count;
} side_runs;

/* Fails the transaction where there is no such run, or the runs are of several projects. */
side_runs store_side_runs(store_tx *tx, const store_side *side);
void side_runs_free(side_runs runs);

/* The newest result of each series, passing over those that were cut short. With `whole_run`, also
 * the series' other results in that run, as from a second GPU of the same model. They are brief. */
result_list store_side_results(store_tx *tx, const store_side *side, bool whole_run);

/* Gives a brief result a detail of its own, with its kernels. Leaves any other as it is. */
void store_result_expand(store_tx *tx, bench_result *result);

/* Adds one expanded result to the list and returns it, or NULL where there is none. */
bench_result *store_read_result(store_tx *tx, int64_t id, result_list *results);

/* The history that tells a comparison's noise: the last good values of the series on the default
 * branch, newest first, up to the later of the two results. The head's commit is left out. Where
 * both have one commit or none, the history ends at the base. Returns how many there are. */
size_t store_values_before(store_tx *tx, const bench_result *base, const bench_result *head,
                           double *values, size_t capacity);
