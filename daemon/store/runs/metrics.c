#include "store/runs/metrics.h"

#include "base/clock.h"
#include "store/db.h"

/* Two halves, since each state has a partial index of its own. */
#define OPEN_JOBS                                                                                  \
    " (SELECT * FROM jobs WHERE state = 'running'"                                                 \
    "  UNION ALL SELECT * FROM jobs WHERE state = 'queued') j CROSS JOIN runs ON runs.id = j.run"

cJSON *store_queue_list(store_tx *tx, store_page *page)
{
    cJSON *jobs = db_all_json(
        tx, db_query(tx,
                     "SELECT j.id, j.run, runs.project, runs.suite, runs.purpose, j.state, j.stage,"
                     " j.priority, j.device,"
                     " iif(j.state = 'running', j.device_id, j.target_device_id) AS device_id,"
                     " runs.time_ms, j.cases_done AS [progress.done], j.cases AS [progress.total]"
                     " FROM" OPEN_JOBS
                     " ORDER BY j.state = 'queued', j.priority DESC, j.id LIMIT ? OFFSET ?",
                     db_int(page->limit + 1), db_int(page->after)));
    const bool has_more = cJSON_GetArraySize(jobs) > page->limit;
    if (has_more)
        cJSON_DeleteItemFromArray(jobs, page->limit);
    page->next = has_more ? page->after + page->limit : 0;
    return jobs;
}

cJSON *store_metrics_open_jobs(store_tx *tx)
{
    return db_all_json(
        tx, db_query(tx,
                     "SELECT j.state, count(*) AS value, sum(j.cases - j.cases_done) AS cases,"
                     " max(? - min(runs.time_ms), 0) / 1000.0 AS waited_s FROM" OPEN_JOBS
                     " GROUP BY j.state",
                     db_int(clock_epoch_ms())));
}

cJSON *store_metrics_runs(store_tx *tx)
{
    return db_all_json(
        tx, db_query(tx, "SELECT state, count(*) AS value, sum(measured - failed_verdicts) AS good,"
                         " sum(failed_verdicts) AS failed, sum(errors) AS error,"
                         " sum(skipped) AS skipped FROM runs WHERE visible GROUP BY state"));
}

cJSON *store_metrics_alerts(store_tx *tx)
{
    return db_all_json(tx, db_query(tx, "SELECT kind, state, count(*) AS value FROM alerts"
                                        " WHERE merged_into IS NULL GROUP BY kind, state"));
}

cJSON *store_metrics_scheduled(store_tx *tx, const char *project, const char *suite)
{
#define SCHEDULED " FROM runs WHERE project = ?1 AND suite = ?2 AND source = 'schedule' AND visible"
    return db_first_json(
        tx, db_query(tx,
                     "SELECT state = 'failed' AS failed, errors + failed_verdicts AS bad,"
                     " (SELECT max(finished_time_ms) / 1000.0" SCHEDULED " AND state = 'done')"
                     " AS done_s" SCHEDULED
                     " AND state NOT IN ('queued', 'running') ORDER BY id DESC LIMIT 1",
                     db_text(project), db_text(suite)));
#undef SCHEDULED
}

int64_t store_size_bytes(store_tx *tx)
{
    return db_first_int(
        tx, db_query(tx, "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"));
}

cJSON *store_measured_suites(store_tx *tx, const char *project)
{
    sqlite3_stmt *query = db_query(tx,
                                   "SELECT DISTINCT suite FROM runs WHERE project = ? AND visible"
                                   " AND suite NOT NULL AND measured ORDER BY suite LIMIT 200",
                                   db_text(project));
    return db_all_texts(tx, query);
}
