#include "store/results/compare_rows.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "store/db.h"
#include "store/results/brief_results.h"
#include "store/results/commits.h"
#include "store/results/points.h"

void store_result_expand(store_tx *tx, bench_result *result)
{
    if (!result_is_brief(result))
        return;
    const bench_result whole = result_expand(result);
    cJSON *kernels = brief_results_part(tx, result->brief.kernels);
    if (kernels)
        json_set((cJSON *)whole.detail, "kernels", kernels);
    result_free(result);
    *result = whole;
}

/* What a brief result lacks for comparing two references. */
static void read_checks(store_tx *tx, bench_result *whole)
{
    char *text = db_first_text(
        tx, db_query(tx, "SELECT detail_json FROM results WHERE id = ?", db_int(whole->id)));
    cJSON *detail = text ? json_parse(text) : NULL;
    json_copy_fields((cJSON *)whole->detail, detail, STRV("seed", "accuracy"));
    cJSON_Delete(detail);
    free(text);
}

bench_result *store_read_result(store_tx *tx, int64_t id, result_list *results)
{
    result_list read =
        brief_results_read(tx, db_query(tx, SELECT_BRIEF " WHERE r.id = ?", db_int(id)));
    bench_result *added = NULL;
    if (read.count) {
        results->items =
            alloc_grow(results->items, results->count, &results->capacity, sizeof *added);
        added = &results->items[results->count++];
        *added = read.items[--read.count];
        store_result_expand(tx, added);
        read_checks(tx, added);
    }
    result_list_free(&read);
    return added;
}

static void add_side(db_filter *query, const store_side *side, const char *commit)
{
    db_filter_sql(query, side->hidden ? " WHERE NOT runs.visible" : " WHERE runs.visible");
    db_filter_add(query, " AND runs.id = ?", db_int_or_null(side->run));
    db_filter_add(query, " AND runs.commit_id = ?", db_text(commit));
    db_filter_add(query, " AND runs.project = ?", db_text(side->project));
}

static void check_runs(store_tx *tx, const side_runs *runs, const store_side *side,
                       const char *commit)
{
    const char *in = side->project ? " in the project " : "", *project = *in ? side->project : "";
    if (!runs->count && side->run)
        store_fail(tx, ERROR_NOT_FOUND, "there is no run %" PRId64 "%s%s", side->run, in, project);
    else if (!runs->count && !text_equal(commit, side->commit))
        store_fail(tx, ERROR_NOT_FOUND, "there is no run of \"%s\", which is at %.12s%s%s",
                   side->commit, commit, in, project);
    else if (!runs->count)
        store_fail(tx, ERROR_NOT_FOUND, "there is no run of the commit \"%s\"%s%s", side->commit,
                   in, project);
    for (size_t i = 1; i < runs->count; i++) {
        if (!text_equal(runs->items[i].project, runs->items[0].project))
            store_fail(tx, ERROR_INVALID, "the commit \"%s\" is in both %s and %s; give a project",
                       side->commit, runs->items[0].project, runs->items[i].project);
    }
}

#define JOB_DEVICES                                                                                \
    "SELECT json_group_array(coalesce((SELECT model FROM device_aliases WHERE alias = device),"    \
    " device)) FROM jobs WHERE run = runs.id"

static strv strings_at(sqlite3_stmt *row, int column)
{
    strv list = {0};
    cJSON *array = json_parse(db_column_text(row, column));
    strv_add_json(&list, array);
    cJSON_Delete(array);
    return list;
}

side_runs store_side_runs(store_tx *tx, const store_side *side)
{
    char *commit = store_commit_resolve(tx, side->project, side->commit);
    db_filter query = {0};
    db_filter_add(&query,
                  "SELECT id, project, iif(?, coalesce(base_commit_id, commit_id), commit_id),"
                  " suite, filter, only_json IS NOT NULL OR untouched > 0, (" JOB_DEVICES "),"
                  " (" JOB_DEVICES " AND state = 'done') FROM runs",
                  db_int(side->base_of_pair));
    add_side(&query, side, commit);
    db_filter_sql(&query, " ORDER BY time_ms DESC, id DESC");
    sqlite3_stmt *row = db_filter_query(tx, &query);
    side_runs runs = {0};
    size_t capacity = 0;
    while (db_next(tx, row)) {
        runs.items = alloc_grow(runs.items, runs.count, &capacity, sizeof *runs.items);
        runs.items[runs.count++] = (side_run){.id = sqlite3_column_int64(row, 0),
                                              .project = text_dup(db_column_text(row, 1)),
                                              .commit = text_dup(db_column_text(row, 2)),
                                              .suite = text_dup(db_column_text(row, 3)),
                                              .filter = text_dup(db_column_text(row, 4)),
                                              .partial = sqlite3_column_int(row, 5),
                                              .devices = strings_at(row, 6),
                                              .finished_devices = strings_at(row, 7)};
    }
    check_runs(tx, &runs, side, commit);
    free(commit);
    return runs;
}

void side_runs_free(side_runs runs)
{
    for (size_t i = 0; i < runs.count; i++) {
        side_run *run = &runs.items[i];
        free(run->project);
        free(run->commit);
        free(run->suite);
        free(run->filter);
        strv_free(&run->devices);
        strv_free(&run->finished_devices);
    }
    free(runs.items);
}

/* One run's results need no sorting by age, which would take longer than reading them. */
static result_list results_of_run(store_tx *tx, const store_side *side, const char *other_side)
{
    return brief_results_read(
        tx, db_query(tx,
                     SELECT_BRIEF " WHERE r.run = ?1 AND r.side IS NOT ?2 AND runs.visible <> ?3"
                                  " AND NOT (r.status = 'skipped'"
                                  "  AND is_cut_short(r.status, r.reason) AND +r.series IN"
                                  "  (SELECT series FROM results WHERE run = ?1 AND side IS NOT ?2"
                                  "   AND NOT is_cut_short(status, reason))) ORDER BY r.id",
                     db_int(side->run), db_text(other_side), db_int(side->hidden)));
}

result_list store_side_results(store_tx *tx, const store_side *side, bool whole_run)
{
    const char *other_side = side->base_of_pair ? "head" : "base";
    if (side->run && whole_run)
        return results_of_run(tx, side, other_side);
    char *commit = store_commit_resolve(tx, side->project, side->commit);
    db_filter query = {0};
    db_filter_sql(&query, SELECT_BRIEF);
    db_filter_add(&query,
                  " WHERE r.id IN (SELECT id FROM (SELECT results.id, rank() OVER"
                  " (PARTITION BY series ORDER BY is_cut_short(status, reason), time_ms DESC,"
                  "  run DESC, iif(?, 0, results.id) DESC) AS age"
                  " FROM runs CROSS JOIN results ON run = runs.id",
                  db_int(whole_run));
    add_side(&query, side, commit);
    db_filter_add(&query, " AND side IS NOT ?) WHERE age = 1) ORDER BY r.id", db_text(other_side));
    result_list results = brief_results_read(tx, db_filter_query(tx, &query));
    free(commit);
    return results;
}

size_t store_values_before(store_tx *tx, const bench_result *base, const bench_result *head,
                           double *values, size_t capacity)
{
    sqlite3_stmt *query = db_query(
        tx,
        "WITH sides AS MATERIALIZED (SELECT nullif(h.commit_id, b.commit_id) AS head_commit,"
        "  iif(h.commit_id <> b.commit_id AND (h.history_time_ms, h.commit_depth, h.time_ms)"
        "   > (b.history_time_ms, b.commit_depth, b.time_ms), h.id, b.id) AS last_run"
        "  FROM runs b, runs h WHERE b.id = ?2 AND h.id = ?3" RUN_ONCE ")"
        " SELECT p.value FROM points p CROSS JOIN runs ON runs.id = p.run"
        " WHERE p.series = ?1 AND p.branch = (SELECT default_branch FROM series"
        "  JOIN projects ON name = project WHERE series.id = ?1)"
        " AND (p.history_time_ms, p.commit_depth, p.run_time_ms) <= (SELECT history_time_ms,"
        "  commit_depth, time_ms FROM sides JOIN runs l ON l.id = last_run)"
        " AND runs.visible AND p.run <> ?3"
        " AND NOT coalesce(runs.commit_id = (SELECT head_commit FROM sides), 0)"
        " AND is_good(p.status, p.reason, p.verdict) AND NOT " POINT_IS_THROTTLED
        " ORDER BY p.history_time_ms DESC, p.commit_depth DESC, p.run_time_ms DESC, p.result DESC"
        " LIMIT ?4",
        db_int(base->series), db_int(base->run), db_int(head->run), db_int((int64_t)capacity));
    size_t count = 0;
    while (db_next(tx, query))
        values[count++] = sqlite3_column_double(query, 0);
    return count;
}
