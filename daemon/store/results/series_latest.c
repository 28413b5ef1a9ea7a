#include "store/results/series_latest.h"

#include "store/db.h"
#include "store/results/points.h"

enum { MAX_NAMES = 1000 };

#define IS_RETIRED                                                                                 \
    "EXISTS (SELECT 1 FROM absences WHERE series = s.id AND last_result = s.latest_result"         \
    " AND retired)"

/* The flags of `r` that result_has_warning() counts. */
#define WARNINGS                                                                                   \
    " FROM (SELECT json_extract(r.detail_json, fullkey || '.code') AS code"                        \
    "  FROM json_each(r.detail_json, '$.flags')) WHERE code <> 'unguarded_outputs'"

#define SELECT_SERIES_LATEST                                                                       \
    "SELECT s.id AS series, s.project, s.operator, nullif(s.impl, '') AS impl, s.params_json,"     \
    " nullif(s.device, '') AS device, nullif(s.timing, '') AS timing, s.metric, s.unit, s.better," \
    " r.id AS result, r.run, runs.time_ms, runs.commit_id AS [commit], r.status, r.reason, "       \
    "r.verdict,"                                                                                   \
    " iif(a.series, 'true', NULL) AS absent_json, iif(a.series, NULL, r.value) AS value,"          \
    " iif(r.throttled AND a.series IS NULL, 'true', NULL) AS throttled_json,"                      \
    " iif(" SERIES_IS_PLANTED ", 'true', NULL) AS planted_json,"                                   \
    " json_extract(r.detail_json, '$.baseline') AS baseline,"                                      \
    " iif(a.series, NULL, json_extract(r.detail_json, '$.tb_per_s')) AS tb_per_s,"                 \
    " iif(a.series, NULL, json_extract(r.detail_json, '$.tflop_per_s')) AS tflop_per_s,"           \
    " iif(a.series, NULL, json_extract(r.detail_json, '$.share_of_limit')) AS share_of_limit,"     \
    " json_extract(r.detail_json, '$.bound') AS bound,"                                            \
    " iif(r.flagged, (SELECT code" WARNINGS "), NULL) AS flag,"                                    \
    " iif(r.flagged, (SELECT json_group_array(code)" WARNINGS "), NULL) AS warnings_json,"         \
    " (SELECT max(alerts.id) FROM changes c CROSS JOIN alerts ON alerts.id = c.alert"              \
    "  WHERE c.series = s.id AND c.stands AND c.ended IS NULL AND alerts.state = 'open'"           \
    "  AND alerts.kind <> 'improvement') AS alert, json_extract(s.summary_json, '$.recent') AS "   \
    "recent_json,"                                                                                 \
    " json_extract(s.summary_json, '$.timer_changed_at') AS timer_changed_at"                      \
    " FROM series s CROSS JOIN results r ON r.id = s.latest_result"                                \
    " CROSS JOIN runs ON runs.id = r.run"                                                          \
    " LEFT JOIN absences a ON a.series = s.id AND a.last_result = r.id"                            \
    " WHERE s.visible AND runs.visible AND a.retired IS NOT 1"

cJSON *store_series_latest(store_tx *tx, const store_series_filter *filter, const char *metric)
{
    db_filter query = {0};
    db_filter_sql(&query, SELECT_SERIES_LATEST);
    db_filter_add(&query, " AND s.project = ?", db_text(filter->project));
    db_filter_add(&query, " AND s.operator = ?", db_text(filter->operator_name));
    db_filter_add(&query, " AND s.device = ?", db_text(filter->device));
    db_filter_add(&query, " AND s.metric = ?", db_text(metric));
    db_filter_sql(&query, " ORDER BY s.operator, s.params_json, s.id");
    return db_all_json(tx, db_filter_query(tx, &query));
}

cJSON *store_operator_groups(store_tx *tx, const char *operator_name)
{
    return db_all_json(
        tx, db_query(tx,
                     "SELECT project, nullif(device, '') AS device, metric, count(*) AS series,"
                     " json_group_array(DISTINCT impl) FILTER (WHERE impl <> '') AS impls_json"
                     " FROM series s WHERE operator = ? AND visible AND latest_result"
                     " AND NOT " IS_RETIRED " GROUP BY project, device, metric"
                     " ORDER BY project, metric <> 'time', metric, device LIMIT ?",
                     db_text(operator_name), db_int(MAX_NAMES)));
}

cJSON *store_whole_run(store_tx *tx, int64_t run)
{
    return db_first_json(
        tx, db_query(tx,
                     "SELECT id AS run, project, suite, state, commit_id AS [commit], subject,"
                     " author, time_ms FROM runs WHERE id = ? AND coalesce(filter, '') = ''"
                     " AND state NOT IN ('queued', 'running')",
                     db_int(run)));
}

cJSON *store_open_alert_counts(store_tx *tx, const char *project)
{
    return db_first_json(
        tx, db_query(tx,
                     "SELECT count(*) FILTER (WHERE kind = 'broken') AS broken,"
                     " count(*) FILTER (WHERE kind = 'regression') AS regression,"
                     " count(*) FILTER (WHERE kind = 'missing') AS missing,"
                     " count(*) FILTER (WHERE kind = 'accuracy') AS accuracy,"
                     " count(*) FILTER (WHERE kind = 'improvement') AS improvement"
                     " FROM alerts WHERE state = 'open' AND project = coalesce(?, project)",
                     db_text(project)));
}

cJSON *store_projects_with_series(store_tx *tx)
{
    sqlite3_stmt *query = db_query(tx,
                                   "SELECT name FROM projects WHERE EXISTS (SELECT 1 FROM series"
                                   " WHERE project = name AND visible) ORDER BY name LIMIT ?",
                                   db_int(MAX_NAMES));
    return db_all_texts(tx, query);
}
