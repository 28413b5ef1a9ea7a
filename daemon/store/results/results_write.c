/* Takes a result apart into its series, its columns, the parts that it shares and the rest. */
#include <math.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "model/accuracy.h"
#include "model/packages.h"
#include "model/result.h"
#include "store/db.h"
#include "store/results/machine_code.h"
#include "store/results/package_lists.h"
#include "store/results/points.h"
#include "store/results/results.h"
#include "store/results/series.h"
#include "util/digest.h"
#include "util/strv.h"

/* What is kept in a column, or belongs to the run or the series, and so is not detail. */
static const char *const KEPT_ELSEWHERE[] = {
    "id",         "run",         "run_uuid", "job",     "series",    "project", "operator",
    "impl",       "params",      "device",   "timing",  "metric",    "unit",    "better",
    "commit",     "commit_time", "branch",   "time",    "purpose",   "side",    "attempt",
    "device_id",  "status",      "reason",   "verdict", "median_ns", "value",   "ci_low_ns",
    "ci_high_ns", "ci_low",      "ci_high",  "kernels", "software",  "limits",  "identity",
};

static bool is_kept_elsewhere(const char *key)
{
    for (size_t i = 0; i < COUNT_OF(KEPT_ELSEWHERE); i++) {
        if (*key == *KEPT_ELSEWHERE[i] && text_equal(key, KEPT_ELSEWHERE[i]))
            return true;
    }
    return false;
}

static int64_t share(store_tx *tx, const cJSON *part)
{
    if (!part)
        return 0;
    char *text = json_print(part);
    const hex_text digest = digest_text(text);
    int64_t id = db_first_int(
        tx, db_query(tx, "SELECT id FROM shared_parts WHERE digest = ?", db_text(digest.text)));
    if (!id) {
        db_exec(tx, "INSERT INTO shared_parts (digest, part_json) VALUES (?, ?)",
                db_text(digest.text), db_text(text));
        id = db_inserted_id(tx);
    }
    free(text);
    return id;
}

/* Kernels' resources repeat from night to night. Their times do not, and move to the detail. */
static int64_t share_kernels(store_tx *tx, const cJSON *result, cJSON *detail)
{
    cJSON *kernels = json_copy(json_get(result, "kernels"));
    cJSON *kernel, *starts = cJSON_CreateArray();
    bool has_starts = false;
    cJSON_ArrayForEach (kernel, kernels) {
        cJSON *time = cJSON_DetachItemFromObjectCaseSensitive(kernel, "median_ns");
        json_append(json_array_at(detail, "kernel_times_ns"), time ? time : cJSON_CreateNull());
        cJSON *start = cJSON_DetachItemFromObjectCaseSensitive(kernel, "start_ns");
        json_append(starts, start ? start : cJSON_CreateNull());
        has_starts |= start != NULL;
    }
    if (has_starts)
        json_set(detail, "kernel_starts_ns", starts);
    else
        cJSON_Delete(starts);
    const int64_t id = share(tx, kernels);
    cJSON_Delete(kernels);
    return id;
}

/* Trends read only the result's own share, which an import may have given for each output alone. */
static void summarize_accuracy(cJSON *accuracy)
{
    const double used = accuracy_tolerance_used(accuracy);
    if (used > json_number(accuracy, "tolerance_used", -INFINITY))
        json_set_number(accuracy, "tolerance_used", used);
}

int64_t store_result_insert(store_tx *tx, const store_result_origin *origin, int64_t series,
                            const bench_result *typed)
{
    const cJSON *result = typed->detail;
    cJSON *detail = cJSON_CreateObject();
    for (const cJSON *member = result->child; member; member = member->next) {
        if (!is_kept_elsewhere(member->string))
            json_append(detail, json_copy(member)); /* A member keeps its key. */
    }
    summarize_accuracy(json_get(detail, "accuracy"));
    store_code_take(tx, json_get(detail, "machine_code"));
    const int64_t kernels = share_kernels(tx, result, detail);
    const int64_t software = share(tx, json_get(result, "software"));
    const int64_t limits = share(tx, json_get(result, "limits"));
    if (packages_are_carried(result)) {
        store_packages_save(tx, result);
        cJSON_DeleteItemFromObjectCaseSensitive(detail, "packages");
    }
    char *detail_text = detail->child ? json_print(detail) : NULL;
    db_exec(tx,
            "INSERT INTO results (run, job, series, side, attempt, device_id, status, reason,"
            " verdict, value, ci_low, ci_high, kernels, software, limits, detail_json,"
            " throttled, flagged, graph_fallback)"
            " VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            db_int(origin->run), db_int_or_null(origin->job), db_int(series), db_text(origin->side),
            db_int_or_null(origin->attempt), db_text(typed->device_id),
            db_text(json_string(result, "status")), db_text(json_string(result, "reason")),
            db_text(json_string(result, "verdict")), db_real(typed->value), db_real(typed->ci_low),
            db_real(typed->ci_high), db_int_or_null(kernels), db_int_or_null(software),
            db_int_or_null(limits), db_text(detail_text), db_int(typed->throttled),
            db_int(result_has_warning(typed)), db_int(result_has_flag(typed, FLAG_GRAPH_FALLBACK)));
    free(detail_text);
    cJSON_Delete(detail);
    return db_inserted_id(tx);
}

void store_result_flag(store_tx *tx, int64_t id, const char *code, const char *message)
{
    db_exec(tx,
            "UPDATE results SET flagged = 1, detail_json = json_insert("
            " json_insert(coalesce(detail_json, '{}'), '$.flags', json('[]')),"
            " '$.flags[#]', json_object('code', ?, 'message', ?)) WHERE id = ?",
            db_text(code), db_text(message), db_int(id));
}

void store_result_add_inspection(store_tx *tx, int64_t id, const cJSON *result)
{
    cJSON *fields = cJSON_CreateObject();
    json_copy_fields(fields, result,
                     STRV("counters", "counters_error", "machine_code", "sm_limits"));
    store_code_take(tx, json_get(fields, "machine_code"));
    char *text = json_print(fields);
    db_exec(tx, "UPDATE results SET detail_json = json_patch(detail_json, ?) WHERE id = ?",
            db_text(text), db_int(id));
    free(text);
    cJSON_Delete(fields);
}

static void insert_point(store_tx *tx, int64_t id, const cJSON *result)
{
    db_exec(tx,
            "INSERT INTO points (series, branch, history_time_ms, commit_depth, run_time_ms,"
            " result, run, status, reason, verdict, value, ci_low, ci_high, tolerance_used, timer)"
            " SELECT series, branch, history_time_ms, commit_depth, time_ms, results.id, run,"
            " status, reason, verdict, value, ci_low, ci_high, ?, " RESULT_TIMER
            " FROM results JOIN runs ON runs.id = run WHERE results.id = ?",
            db_real(accuracy_tolerance_used(json_get(result, "accuracy"))), db_int(id));
}

static void count_in_run(store_tx *tx, int64_t run, const cJSON *result)
{
    db_exec(tx,
            "UPDATE runs SET measured = measured + (?1 = 'measured'),"
            " skipped = skipped + (?1 = 'skipped'), errors = errors + (?1 = 'error'),"
            " failed_verdicts = failed_verdicts + verdict_has_failed(?2)"
            " WHERE id = ?3",
            db_text(json_string(result, "status")), db_text(json_string(result, "verdict")),
            db_int(run));
}

store_added_result store_result_add(store_tx *tx, const store_result_origin *origin,
                                    const cJSON *result)
{
    store_added_result added = {0};
    sqlite3_stmt *run = db_query(tx,
                                 "SELECT project, purpose = 'history', branch = default_branch,"
                                 " visible FROM runs JOIN projects ON name = project WHERE id = ?",
                                 db_int(origin->run));
    if (!db_next(tx, run)) {
        store_fail(tx, ERROR_NOT_FOUND, "the result's run no longer exists");
        return added;
    }
    const char *project = db_column_text(run, 0);
    const bench_result typed = result_read(result);
    /* A cancelled case says nothing about its series, so it becomes no point. */
    const bool in_history = sqlite3_column_int(run, 1) && typed.outcome.reason != REASON_CANCELLED;
    const bool visible = sqlite3_column_int(run, 3);
    added.in_summary = in_history && sqlite3_column_int(run, 2);
    added.series = store_series_for(tx, project, origin->identity, result);
    if (origin->job && added.in_summary)
        store_series_relabel(tx, added.series, origin->run, project, result);
    db_done(run);

    added.id = store_result_insert(tx, origin, added.series, &typed);
    count_in_run(tx, origin->run, result);
    if (in_history)
        insert_point(tx, added.id, result);
    if (visible)
        store_series_refresh(tx, added.series, added.in_summary);
    return added;
}
