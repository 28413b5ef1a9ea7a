#include "store/results/points.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "model/result.h"
#include "stats/downsample.h"
#include "store/db.h"

enum { MAX_BRANCHES = 100 };

#define SELECT_POINTS                                                                              \
    "SELECT p.result, p.run, p.history_time_ms AS time_ms, p.run_time_ms,"                         \
    " runs.commit_id AS [commit], iif(" POINT_IS_THROTTLED                                         \
    ", 'true', NULL) AS throttled_json, p.status,"                                                 \
    " p.reason, p.verdict, p.value, p.ci_low, p.ci_high, p.tolerance_used, p.timer"

static db_filter select_range(const char *columns, const store_point_range *range)
{
    db_filter query = {0};
    db_filter_sql(&query, columns);
    db_filter_add(&query,
                  " FROM points p CROSS JOIN runs ON runs.id = p.run"
                  " WHERE runs.visible AND p.series = ?",
                  db_int(range->series));
    if (range->branch)
        db_filter_add(&query, " AND p.branch = ?", db_text(range->branch));
    else
        db_filter_add(&query,
                      " AND p.branch = (SELECT default_branch FROM series"
                      " JOIN projects ON name = project WHERE series.id = ?)",
                      db_int(range->series));
    /* The primary key can use a bound on `p`, but none on `runs`. */
    db_filter_add(&query, " AND p.history_time_ms <= ?", db_int(range->period.to_ms));
    db_filter_period(&query, &range->period);
    return query;
}

static void start_at_from(db_filter *query, const store_point_range *range)
{
    db_filter_add(query, " AND p.history_time_ms >= ?", db_int(range->period.from_ms));
}

cJSON *store_points_page(store_tx *tx, const store_point_range *range, store_page *page)
{
    db_filter query = select_range(SELECT_POINTS, range);
    db_filter_add(&query,
                  " AND (" POINT_KEY ") > (SELECT history_time_ms, commit_depth, time_ms,"
                  " results.id FROM results JOIN runs ON runs.id = run WHERE results.id = ?)",
                  db_int_or_null(page->after));
    start_at_from(&query, range);
    db_filter_sql(&query, " ORDER BY " POINT_KEY);
    return db_filter_page(tx, &query, page);
}

static sqlite3_stmt *query_range(store_tx *tx, const char *columns, const store_point_range *range)
{
    db_filter query = select_range(columns, range);
    start_at_from(&query, range);
    db_filter_sql(&query, " ORDER BY " POINT_KEY);
    return db_filter_query(tx, &query);
}

static downsample_point *read_for_downsampling(store_tx *tx, const store_point_range *range,
                                               size_t *count)
{
    downsample_point *points = NULL;
    size_t capacity = 0;
    sqlite3_stmt *query = query_range(tx, "SELECT p.status, p.reason, p.verdict, p.value", range);
    while (db_next(tx, query)) {
        const outcome_kind kind = outcome_kind_of(outcome_parse(
            db_column_text(query, 0), db_column_text(query, 1), db_column_text(query, 2)));
        points = alloc_grow(points, *count, &capacity, sizeof *points);
        points[(*count)++] = (downsample_point){
            .kind = kind == OUTCOME_GOOD  ? DOWNSAMPLE_GOOD
                    : kind == OUTCOME_BAD ? DOWNSAMPLE_BAD
                                          : DOWNSAMPLE_SKIPPED,
            .value = sqlite3_column_double(query, 3),
        };
    }
    return points;
}

cJSON *store_points_downsampled(store_tx *tx, const store_point_range *range, int max_points,
                                int64_t *total)
{
    size_t count = 0;
    downsample_point *points = read_for_downsampling(tx, range, &count);
    downsample_points(points, count, (size_t)max_points);

    /* The second pass sees the same snapshot, and builds JSON only for what is kept. */
    cJSON *kept = cJSON_CreateArray();
    sqlite3_stmt *query = query_range(tx, SELECT_POINTS, range);
    for (size_t i = 0; i < count && db_next(tx, query); i++) {
        if (points[i].keep)
            json_append(kept, db_row_json(query));
    }
    db_done(query);
    free(points);
    *total = (int64_t)count;
    return kept;
}

cJSON *store_points_latest(store_tx *tx, int64_t series, int count)
{
    const store_point_range everything = {.series = series, .period = STORE_ALL_TIME};
    db_filter filter = select_range(SELECT_POINTS, &everything);
    db_filter_add(&filter,
                  " ORDER BY p.history_time_ms DESC, p.commit_depth DESC, p.run_time_ms DESC,"
                  " p.result DESC LIMIT ?",
                  db_int(count));
    sqlite3_stmt *query = db_filter_query(tx, &filter);
    cJSON *points = cJSON_CreateArray();
    while (db_next(tx, query))
        cJSON_InsertItemInArray(points, 0, db_row_json(query));
    return points;
}

cJSON *store_points_branches(store_tx *tx, int64_t series)
{
    sqlite3_stmt *query =
        db_query(tx,
                 "SELECT branch FROM points WHERE series = ?"
                 " AND run NOT IN (SELECT id FROM runs WHERE NOT visible)"
                 " GROUP BY branch ORDER BY max(run_time_ms) DESC, branch LIMIT ?",
                 db_int(series), db_int(MAX_BRANCHES));
    return db_all_texts(tx, query);
}
