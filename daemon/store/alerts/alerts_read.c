#include <inttypes.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "store/alerts/alerts.h"
#include "store/db.h"
#include "store/results/commits.h"

enum { SERIES_NAMED = 200, SERIES_SHOWN = 3 };

#define INVESTIGATION                                                                              \
    " (SELECT finding_json FROM investigations WHERE alert = alerts.id"                            \
    "  AND good_commit = last_good_commit AND bad_commit = commit_id)"
#define CONFIRMATIONS                                                                              \
    " (SELECT 1 FROM changes member CROSS JOIN confirmations f USING (series, run)"                \
    "  WHERE member.alert = alerts.id AND member.stands"
/* What paired runs showed outranks what the history suggests. */
#define CAUSE                                                                                      \
    " CASE WHEN EXISTS" CONFIRMATIONS " AND f.paired) THEN NULL"                                   \
    " WHEN json_extract(" INVESTIGATION ", '$.outcome') = 'environment' THEN 'environment'"        \
    " WHEN EXISTS" CONFIRMATIONS " AND (SELECT base_commit_id FROM runs"                           \
    "  WHERE id = f.confirmed_by) IS NOT NULL) THEN 'environment'"                                 \
    " ELSE json_extract(explanation_json, '$.cause') END"
#define SELECT_ALERTS                                                                              \
    "SELECT id, project, kind, state, resolution, merged_into, commit_id AS [commit], run,"        \
    " time_ms, (SELECT runs.time_ms FROM runs WHERE id = run) AS run_time_ms,"                     \
    " (SELECT subject FROM runs WHERE id = run) AS subject,"                                       \
    " (SELECT author FROM runs WHERE id = run) AS author, last_good_commit, last_good_run, note,"  \
    " triaged_by, triaged_time_ms, created_time_ms,"                                               \
    " iif(announced IS NULL, 'false', 'true') AS news_json, explanation_json," INVESTIGATION       \
    " AS investigation_json," CAUSE " AS cause FROM alerts"

#define CHANGE_COLUMNS                                                                             \
    " c.result, c.run, runs.commit_id AS [commit], runs.history_time_ms AS time_ms,"               \
    " runs.time_ms AS run_time_ms, nullif(c.last_good_result, 0) AS last_good_result,"             \
    " iif(c.kind = 'accuracy', NULL, c.level_before) AS before,"                                   \
    " iif(c.kind = 'accuracy', NULL, c.level_after) AS after,"                                     \
    " iif(c.kind = 'accuracy', NULL, c.level_after / c.level_before) AS ratio,"                    \
    " iif(c.kind = 'accuracy', c.level_before, NULL) AS tolerance_used_before,"                    \
    " iif(c.kind = 'accuracy', c.level_after, NULL) AS tolerance_used_after,"                      \
    " iif(c.drift, 'true', NULL) AS drift_json, c.ended"

/* A withdrawn alert still shows the series that it was about. */
#define MEMBERS                                                                                    \
    " WHERE c.alert = ?1"                                                                          \
    " AND c.stands = (SELECT max(stands) FROM changes WHERE alert = ?1)"
#define WORST_FIRST                                                                                \
    " ORDER BY c.ended IS NOT NULL,"                                                               \
    " iif(c.kind = 'accuracy', c.level_after,"                                                     \
    " max(c.level_after / c.level_before, c.level_before / c.level_after)) DESC, c.series"

static cJSON *read_series(store_tx *tx, int64_t id, int64_t skip, int count)
{
    return db_all_json(
        tx, db_query(tx,
                     "SELECT c.series, s.operator, nullif(s.impl, '') AS impl, s.params_json,"
                     " nullif(s.device, '') AS device, nullif(s.timing, '') AS timing, s.metric,"
                     " s.unit, s.better, r.status, r.reason, r.verdict,"
                     " iif(r.throttled, 'true', NULL) AS throttled_json," CHANGE_COLUMNS
                     " FROM changes c CROSS JOIN series s ON s.id = c.series"
                     " LEFT JOIN runs ON runs.id = c.run LEFT JOIN results r ON r.id = c.result"
                     " WHERE c.id IN (SELECT id FROM changes c" MEMBERS WORST_FIRST
                     " LIMIT ?2 OFFSET ?3)" WORST_FIRST,
                     db_int(id), db_int(count), db_int(skip)));
}

/* History knows only the first bad commit that it measured; a bisection finds the real first one.
 */
static void name_culprit(cJSON *alert)
{
    static const char *const keys[] = {"commit", "subject", "author"};
    const cJSON *found = json_get(alert, "investigation");
    if (!json_get(found, "commit"))
        return;
    json_set_string(alert, "first_measured_commit", json_string(alert, "commit"));
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        const char *text = json_string(found, keys[i]);
        json_set_string(alert, keys[i], text ? text : "");
    }
}

/* No author is blamed for a change that the environment caused. */
static void add_explanation(cJSON *alert)
{
    cJSON *explanation = cJSON_DetachItemFromObjectCaseSensitive(alert, "explanation");
    const char *cause = json_string(alert, "cause");
    if (!text_equal(cause, json_string(explanation, "cause"))) {
        cJSON_DeleteItemFromObjectCaseSensitive(explanation, "cause");
        cJSON_DeleteItemFromObjectCaseSensitive(explanation, "why");
        if (cause)
            json_set_string(alert, "why",
                            "the last good commit now measures the same as this one: the "
                            "environment changed rather than the code");
    }
    if (cause)
        cJSON_DeleteItemFromObjectCaseSensitive(alert, "author");
    if (explanation)
        json_merge(alert, explanation);
    cJSON_Delete(explanation);
}

static void complete(store_tx *tx, cJSON *alert)
{
    const int64_t id = json_integer(alert, "id", 0);
    name_culprit(alert);
    add_explanation(alert);
    cJSON *series = json_array_at(alert, "series");
    int64_t count = 0, ended = 0;
    sqlite3_stmt *query = db_query(
        tx, "SELECT c.series, c.ended IS NOT NULL FROM changes c" MEMBERS WORST_FIRST, db_int(id));
    for (; db_next(tx, query); count++) {
        ended += sqlite3_column_int(query, 1);
        if (count < SERIES_NAMED)
            json_append(series, cJSON_CreateNumber(sqlite3_column_double(query, 0)));
    }
    json_set_integer(alert, "series_count", count);
    json_set_integer(alert, "series_ended", ended);
    json_set(alert, "worst", read_series(tx, id, 0, SERIES_SHOWN));
}

static cJSON *find_alert(store_tx *tx, int64_t id)
{
    cJSON *alert = db_first_json(tx, db_query(tx, SELECT_ALERTS " WHERE id = ?", db_int(id)));
    if (!alert)
        store_fail(tx, ERROR_NOT_FOUND, "there is no alert %" PRId64, id);
    return alert;
}

cJSON *store_alert_get(store_tx *tx, int64_t id)
{
    cJSON *alert = find_alert(tx, id);
    if (alert)
        complete(tx, alert);
    return alert;
}

cJSON *store_alert_list(store_tx *tx, const store_alert_filter *filter, store_page *page)
{
    char *commit = store_commit_resolve(tx, filter->project, filter->commit);
    db_filter query = {0};
    /* Hides an alert that was withdrawn before anybody was notified of it or wrote a note on it. */
    db_filter_sql(&query,
                  SELECT_ALERTS " WHERE merged_into IS NULL AND (resolution IS NOT 'withdrawn'"
                                " OR announced IS NOT NULL OR triaged_time_ms IS NOT NULL)");
    db_filter_add(&query, " AND project = ?", db_text(filter->project));
    db_filter_add(&query, " AND state = ?", db_text(filter->state));
    db_filter_add(&query, " AND kind = ?", db_text(filter->kind));
    db_filter_add(&query, " AND ? IN (commit_id,json_extract(" INVESTIGATION ", '$.commit'))",
                  db_text(commit));
    db_filter_add(&query, " AND id < ?", db_int_or_null(page->after));
    db_filter_add(&query, " AND id IN (SELECT alert FROM changes WHERE series = ?)",
                  db_int_or_null(filter->series));
    if (filter->operator_name || filter->device) {
        db_filter_sql(&query, " AND EXISTS (SELECT 1 FROM changes CROSS JOIN series s"
                              " ON s.id = series WHERE alert = alerts.id");
        db_filter_add(&query, " AND s.operator = ?", db_text(filter->operator_name));
        db_filter_add(&query, " AND s.device = ?", db_text(filter->device));
        db_filter_sql(&query, ")");
    }
    db_filter_sql(&query, " ORDER BY id DESC");
    cJSON *alerts = db_filter_page(tx, &query, page), *alert;
    cJSON_ArrayForEach (alert, alerts)
        complete(tx, alert);
    free(commit);
    return alerts;
}

cJSON *store_alert_series(store_tx *tx, int64_t id, store_page *page)
{
    cJSON_Delete(find_alert(tx, id));
    cJSON *items = read_series(tx, id, page->after, page->limit + 1);
    page->next = cJSON_GetArraySize(items) > page->limit ? page->after + page->limit : 0;
    cJSON_DeleteItemFromArray(items, page->limit);
    return items;
}

cJSON *store_alert_news(store_tx *tx, store_page *page)
{
    db_filter query = {0};
    db_filter_add(&query,
                  "SELECT id, alert, event, time_ms FROM alert_news WHERE id > ? ORDER BY id",
                  db_int(page->after));
    return db_filter_page(tx, &query, page);
}

cJSON *store_series_changes(store_tx *tx, int64_t series, const store_period *period)
{
    db_filter query = {0};
    db_filter_add(&query,
                  "SELECT c.kind, iif(c.stands, c.alert, NULL) AS alert,"
                  " iif(c.stands, a.state, NULL) AS state, (SELECT" CAUSE
                  " FROM alerts WHERE id = c.alert AND c.stands) AS cause,"
                  " runs.subject," CHANGE_COLUMNS
                  " FROM changes c CROSS JOIN runs ON runs.id = c.run"
                  " LEFT JOIN alerts a ON a.id = c.alert WHERE c.series = ?"
                  " AND c.ended IS NOT 'withdrawn'",
                  db_int(series));
    db_filter_period(&query, period);
    db_filter_sql(&query, " ORDER BY runs.history_time_ms, runs.commit_depth, runs.time_ms");
    return db_all_json(tx, db_filter_query(tx, &query));
}
