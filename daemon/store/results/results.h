/* results.h: results, in and out in the shape of docs/reference/results.md. */
#pragma once

#include "model/result.h"
#include "store/store.h"

typedef struct {
    int64_t run;
    int64_t job;      /* 0 for an import */
    const char *side; /* NULL, and `attempt` 0, unless the run is paired */
    int attempt;
    const cJSON *identity; /* of its series: see catalog_identity() */
} store_result_origin;

typedef struct {
    int64_t id, series;
    bool in_summary; /* it is a point on its project's default branch */
} store_added_result;

/* Files a result under its series, counts it in its run and, for a history run, makes its point.
 * It needs `operator` and `status`; its project, commit, branch and time are the run's. For a
 * hidden run, call store_series_refresh() on each series touched once the run is shown. */
store_added_result store_result_add(store_tx *tx, const store_result_origin *origin,
                                    const cJSON *result);

/* The row alone, for an import, which does the rest for many results at once. */
int64_t store_result_insert(store_tx *tx, const store_result_origin *origin, int64_t series,
                            const bench_result *typed);

/* Adds a flag that only a later judgement could find. */
void store_result_flag(store_tx *tx, int64_t id, const char *code, const char *message);

/* Adds what executor_inspect() gave to a result that is stored already. */
void store_result_add_inspection(store_tx *tx, int64_t id, const cJSON *result);

/* Fails the transaction where there is no such result. */
cJSON *store_result_get(store_tx *tx, int64_t id);

/* 0 and NULL match everything. */
typedef struct {
    int64_t run, series;
    const char *project, *operator_name, *impl, *branch, *status, *verdict;
    const char *purpose, *metric, *suite;
    bool has_span;
    int64_t from_ms, to_ms; /* of the place in history, if `has_span`; both are included */
    const char *device;     /* a model or an id */
    const char *commit;     /* or a prefix */
    int64_t up_to_id;       /* keeps a long export to what was there when it began */
    const char *search;     /* words, as for series */
    bool only_bad;          /* errors and failed verdicts */
    bool only_flagged;
    bool newest_first;
    bool brief; /* without the long parts that a table does not show */
} store_result_filter;

cJSON *store_result_list(store_tx *tx, const store_result_filter *filter, store_page *page);
int64_t store_result_last_id(store_tx *tx);
