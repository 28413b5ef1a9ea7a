/* Finds results, and reassembles each from its row, run, series and shared parts. */
#include <inttypes.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "model/result.h"
#include "store/db.h"
#include "store/results/commits.h"
#include "store/results/package_lists.h"
#include "store/results/results.h"

enum { NEARBY_PAGES = 10 };

#define SELECT_RESULTS                                                                             \
    "SELECT r.id, r.run, runs.uuid AS run_uuid, r.series, s.project, s.operator,"                  \
    " nullif(s.impl, '') AS impl, s.params_json, nullif(s.device, '') AS device, r.device_id,"     \
    " nullif(s.timing, '') AS timing,"                                                             \
    " iif(r.side = 'base', runs.base_commit_id, runs.commit_id) AS [commit],"                      \
    " iif(r.side = 'base', NULL, runs.commit_time_ms) AS commit_time_ms, runs.branch,"             \
    " runs.time_ms, nullif(runs.purpose, 'history') AS purpose, r.side, r.attempt, r.status,"      \
    " r.reason, r.verdict,"                                                                        \
    " iif(s.metric = 'time', r.value, NULL) AS median_ns,"                                         \
    " iif(s.metric = 'time', r.ci_low, NULL) AS ci_low_ns,"                                        \
    " iif(s.metric = 'time', r.ci_high, NULL) AS ci_high_ns,"                                      \
    " nullif(s.metric, 'time') AS metric,"                                                         \
    " iif(s.metric = 'time', NULL, r.value) AS value,"                                             \
    " iif(s.metric = 'time', NULL, r.ci_low) AS ci_low,"                                           \
    " iif(s.metric = 'time', NULL, r.ci_high) AS ci_high,"                                         \
    " iif(s.metric = 'time', NULL, s.unit) AS unit,"                                               \
    " iif(s.metric = 'time', NULL, s.better) AS better, r.detail_json,"                            \
    " (SELECT part_json FROM shared_parts WHERE id = r.kernels) AS kernels_json,"                  \
    " (SELECT part_json FROM shared_parts WHERE id = r.software) AS software_json,"                \
    " (SELECT part_json FROM shared_parts WHERE id = r.limits) AS limits_json FROM results r"

/* CROSS JOIN keeps results as the outer loop, which is in the order of the page. */
#define WITH_RUN_AND_SERIES                                                                        \
    " CROSS JOIN runs ON runs.id = r.run CROSS JOIN series s ON s.id = r.series WHERE "            \
    "runs.visible"

static void unfold_times(cJSON *result, cJSON *detail, const char *list, const char *field)
{
    cJSON *times = cJSON_DetachItemFromObjectCaseSensitive(detail, list);
    const cJSON *time = times ? times->child : NULL;
    cJSON *kernels = json_get(result, "kernels"), *kernel;
    cJSON_ArrayForEach (kernel, kernels) {
        if (cJSON_IsNumber(time))
            json_set_number(kernel, field, time->valuedouble);
        time = time ? time->next : NULL;
    }
    cJSON_Delete(times);
}

static void unfold_detail(cJSON *result)
{
    cJSON *detail = cJSON_DetachItemFromObjectCaseSensitive(result, "detail");
    unfold_times(result, detail, "kernel_starts_ns", "start_ns");
    unfold_times(result, detail, "kernel_times_ns", "median_ns");
    if (detail)
        json_merge(result, detail);
    cJSON_Delete(detail);
}

static void abridge(cJSON *result)
{
    static const char *const long_parts[] = {"kernels",  "quantiles_ns", "conditions",
                                             "limits",   "software",     "config",
                                             "counters", "machine_code"};
    for (size_t i = 0; i < COUNT_OF(long_parts); i++)
        cJSON_DeleteItemFromObjectCaseSensitive(result, long_parts[i]);
    cJSON_DeleteItemFromObjectCaseSensitive(json_get(result, "accuracy"), "outputs");
}

/* Of the results that share a list, the first in an answer carries it. */
static void add_packages(store_tx *tx, cJSON *lists_given, cJSON *result)
{
    const cJSON *list = store_packages_collect(tx, lists_given, json_get(result, "software"));
    if (list)
        json_set(result, "packages", json_copy(list));
}

cJSON *store_result_get(store_tx *tx, int64_t id)
{
    cJSON *result = db_first_json(
        tx, db_query(tx, SELECT_RESULTS WITH_RUN_AND_SERIES " AND r.id = ?", db_int(id)));
    if (!result) {
        store_fail(tx, ERROR_NOT_FOUND, "there is no result %" PRId64, id);
        return NULL;
    }
    unfold_detail(result);
    cJSON *lists = cJSON_CreateObject();
    add_packages(tx, lists, result);
    cJSON_Delete(lists);
    return result;
}

int64_t store_result_last_id(store_tx *tx)
{
    return db_first_int(tx, db_query(tx, "SELECT max(id) FROM results"));
}

/* The filter with its commit and device resolved, and the plan for the query. */
typedef struct {
    const store_result_filter *asked;
    const char *commit, *model, *device_id;
    char *words; /* a copy, which the query cuts up and borrows */
    bool by_runs, by_series, unmeasured, failed;
    bool nearby; /* walk the results just after the cursor, and no others */
} result_search;

#define IS_RARE(column)                                                                            \
    "SELECT count(*) < 1000 FROM (SELECT 1 FROM results WHERE " column " = ? LIMIT 1000)"

static bool answers_yes(store_tx *tx, const char *question, const char *about)
{
    return about && db_first_int(tx, db_query(tx, question, db_text(about)));
}

/* Series gain results every night, so a side branch or a rare value narrows more than they do. */
static const char *index_beside_series(store_tx *tx, const result_search *search)
{
    if (answers_yes(tx, IS_RARE("device_id"), search->device_id))
        return " INDEXED BY results_by_device";
    if (answers_yes(tx, IS_RARE("verdict"), search->asked->verdict))
        return " INDEXED BY results_by_verdict";
    if (answers_yes(tx, "SELECT ? NOT IN (SELECT default_branch FROM projects)",
                    search->asked->branch))
        return " INDEXED BY results_by_run";
    return " INDEXED BY results_by_series";
}

/* The planner has no statistics, and would often walk all results to fill a page of rare ones. */
static const char *narrowest_index(store_tx *tx, const result_search *search)
{
    if (search->nearby)
        return " NOT INDEXED";
    if (search->asked->run || search->commit)
        return " INDEXED BY results_by_run";
    if (search->asked->series)
        return " INDEXED BY results_by_series";
    if (search->failed)
        return " INDEXED BY results_by_verdict";
    if (search->unmeasured)
        return " INDEXED BY results_unmeasured";
    if (search->asked->only_bad)
        return " INDEXED BY results_bad";
    if (search->asked->only_flagged)
        return " INDEXED BY results_flagged";
    if (search->by_series)
        return index_beside_series(tx, search);
    if (search->device_id)
        return " INDEXED BY results_by_device";
    if (search->by_runs)
        return " INDEXED BY results_by_run";
    return search->asked->verdict ? " INDEXED BY results_by_verdict" : "";
}

static void add_conditions(store_tx *tx, db_filter *query, const result_search *search)
{
    const store_result_filter *asked = search->asked;
    db_filter_add(query, " AND r.run = ?", db_int_or_null(asked->run));
    db_filter_add(query, " AND r.series = ?", db_int_or_null(asked->series));
    db_filter_add(query, " AND r.device_id = ?", db_text(search->device_id));
    db_filter_add(query, " AND r.status = ?", db_text(asked->status));
    db_filter_add(query, " AND r.verdict = ?", db_text(asked->verdict));
    db_filter_add(query, " AND r.id <= ?", db_int_or_null(asked->up_to_id));
    /* A partial index applies only where the query spells out its condition. */
    if (search->unmeasured)
        db_filter_sql(query, " AND r.status <> 'measured'");
    if (asked->only_bad)
        db_filter_sql(query, " AND (r.status = 'error' OR r.verdict NOT IN ('pass', 'unchecked'))");
    if (asked->only_flagged)
        db_filter_sql(query, " AND r.flagged");
    if (search->commit)
        db_filter_sql(query, " AND r.side IS NOT 'base'");
    if (search->by_runs) {
        db_filter_sql(query, search->nearby
                                 ? " AND EXISTS (SELECT 1 FROM runs WHERE id = r.run AND visible"
                                 : " AND r.run IN (SELECT id FROM runs WHERE visible");
        db_filter_add(query, " AND commit_id = ?", db_text(search->commit));
        db_filter_add(query, " AND branch = ?", db_text(asked->branch));
        db_filter_add(query, " AND purpose = ?", db_text(asked->purpose));
        db_filter_add(query, " AND suite = ?", db_text(asked->suite));
        if (asked->has_span) {
            db_filter_add(query, " AND history_time_ms >= ?", db_int(asked->from_ms));
            db_filter_add(query, " AND history_time_ms <= ?", db_int(asked->to_ms));
        }
        db_filter_sql(query, ")");
    }
    if (search->by_series) {
        db_filter_sql(query,
                      search->nearby
                          ? " AND EXISTS (SELECT 1 FROM series WHERE id = r.series AND visible"
                          : " AND r.series IN (SELECT id FROM series WHERE visible");
        db_filter_add(query, " AND project = ?", db_text(asked->project));
        db_filter_add(query, " AND operator = ?", db_text(asked->operator_name));
        db_filter_add(query, " AND impl = ?", db_text(asked->impl));
        db_filter_add(query, " AND device = ?", db_text(search->model));
        db_filter_add(query, " AND metric = ?", db_text(asked->metric));
        db_filter_search(tx, query, search->words);
        db_filter_sql(query, ")");
    }
}

static result_search plan_search(store_tx *tx, const store_result_filter *asked, const char *commit)
{
    const bool is_model =
        asked->device && db_first_int(tx, db_query(tx, "SELECT 1 FROM series WHERE device = ?",
                                                   db_text(asked->device)));
    return (result_search){
        .asked = asked,
        .commit = commit,
        .model = is_model ? asked->device : NULL,
        .device_id = is_model ? NULL : asked->device,
        .by_runs = commit || asked->branch || asked->purpose || asked->suite || asked->has_span,
        .by_series = asked->project || asked->operator_name || asked->impl || is_model ||
                     asked->metric || asked->search,
        .unmeasured = asked->status && !text_equal(asked->status, "measured"),
        .failed = verdict_has_failed(outcome_parse(NULL, NULL, asked->verdict).verdict),
    };
}

static void keep_nearby(store_tx *tx, db_filter *query, bool newest_first, const store_page *page)
{
    const int64_t reach = (int64_t)NEARBY_PAGES * page->limit;
    if (newest_first)
        db_filter_add(query, " AND r.id >= ?",
                      db_int((page->after ? page->after : store_result_last_id(tx)) - reach));
    else
        db_filter_add(query, " AND r.id <= ?",
                      db_int(page->after < INT64_MAX - reach ? page->after + reach : INT64_MAX));
}

static cJSON *find_page(store_tx *tx, result_search search, store_page *page)
{
    const store_result_filter *filter = search.asked;
    search.words = text_dup(filter->search);
    const char *order = filter->newest_first ? " ORDER BY r.id DESC" : " ORDER BY r.id";

    /* The page's ids come first, from indexes alone: with one table in the query, SQLite leaves
     * each series or run as soon as its ids are past the end of the page. */
    db_filter query = {0};
    db_filter_sql(&query, SELECT_RESULTS WITH_RUN_AND_SERIES);
    db_filter_sql(&query, " AND r.id IN (SELECT r.id FROM results r");
    db_filter_sql(&query, narrowest_index(tx, &search));
    db_filter_sql(&query, " WHERE r.run NOT IN (SELECT id FROM runs WHERE NOT visible)");
    add_conditions(tx, &query, &search);
    db_filter_add(&query, filter->newest_first ? " AND r.id < ?" : " AND r.id > ?",
                  db_int_or_null(page->after));
    if (search.nearby)
        keep_nearby(tx, &query, filter->newest_first, page);
    db_filter_sql(&query, order);
    db_filter_add(&query, " LIMIT ?)", db_int(page->limit + 1));
    db_filter_sql(&query, order);

    cJSON *results = db_filter_page(tx, &query, page);
    free(search.words);
    return results;
}

cJSON *store_result_list(store_tx *tx, const store_result_filter *filter, store_page *page)
{
    char *commit = store_commit_resolve(tx, filter->project, filter->commit);
    result_search search = plan_search(tx, filter, commit);
    /* A filter that most series or runs match fills its page before each of them could be looked
     * up. */
    search.nearby =
        (search.by_series || search.by_runs) && !commit && !filter->run && !filter->series;
    cJSON *results = find_page(tx, search, page), *result;
    if (search.nearby && !page->next) {
        cJSON_Delete(results);
        search.nearby = false;
        results = find_page(tx, search, page);
    }
    cJSON *lists = cJSON_CreateObject();
    cJSON_ArrayForEach (result, results) {
        unfold_detail(result);
        if (filter->brief)
            abridge(result);
        add_packages(tx, lists, result);
    }
    cJSON_Delete(lists);
    free(commit);
    return results;
}
