#include <inttypes.h>
#include <stdlib.h>

#include "base/clock.h"
#include "store/alerts/alerts.h"
#include "store/db.h"

int64_t store_alert_open(store_tx *tx, const char *project, const series_change *lead,
                         int64_t parent)
{
    const db_value kind = db_text(alert_kind_names[lead->kind]);
    const int64_t former = db_first_int(
        tx, db_query(tx,
                     "SELECT id FROM alerts WHERE run = ? AND kind = ? AND merged_into IS NULL"
                     " AND NOT EXISTS (SELECT 1 FROM changes WHERE alert = alerts.id AND stands)",
                     db_int(lead->first.run), kind));
    if (former)
        return former;
    db_exec(tx,
            "INSERT INTO alerts (project, kind, created_time_ms, triage, note, triaged_by,"
            " triaged_time_ms) SELECT ?, ?, ?, coalesce(triage, 'open'), note, triaged_by,"
            " triaged_time_ms FROM (SELECT 1) LEFT JOIN alerts ON id = ?",
            db_text(project), kind, db_int(clock_epoch_ms()), db_int(parent));
    return db_inserted_id(tx);
}

void store_alert_place(store_tx *tx, int64_t id, const series_change *lead,
                       const cJSON *explanation)
{
    char *text = json_print(explanation);
    db_exec(tx,
            "UPDATE alerts SET (run, commit_id, time_ms) ="
            " (SELECT id, commit_id, history_time_ms FROM runs WHERE id = ?),"
            " (last_good_run, last_good_commit) = (SELECT id, commit_id FROM runs WHERE id = ?)"
            " WHERE id = ? AND NOT EXISTS (SELECT 1 FROM changes c CROSS JOIN confirmations f"
            "  USING (series, run, last_good_run) WHERE c.alert = alerts.id AND c.stands AND paired"
            "  AND (c.run, c.last_good_run) = (alerts.run, alerts.last_good_run))",
            db_int(lead->first.run), db_int(lead->last_good.run), db_int(id));
    db_exec(tx, "UPDATE alerts SET explanation_json = ? WHERE id = ?", db_text(text), db_int(id));
    free(text);
}

void store_change_assign(store_tx *tx, int64_t change, int64_t alert)
{
    db_exec(tx, "UPDATE changes SET alert = ? WHERE id = ?", db_int_or_null(alert), db_int(change));
}

void store_alert_merge(store_tx *tx, int64_t id, int64_t into)
{
    db_exec(tx,
            "UPDATE alerts SET announced = coalesce(alerts.announced, old.announced),"
            " triage = iif(alerts.triage = 'open', old.triage, alerts.triage),"
            " triaged_by = coalesce(alerts.triaged_by, old.triaged_by),"
            " triaged_time_ms = coalesce(alerts.triaged_time_ms, old.triaged_time_ms),"
            " note = iif(instr(alerts.note, old.note), alerts.note,"
            "  coalesce(alerts.note || char(10, 10) || old.note, alerts.note, old.note))"
            " FROM alerts AS old WHERE old.id = ?1 AND alerts.id = ?2",
            db_int(id), db_int(into));
    db_exec(tx, "UPDATE changes SET alert = ?2 WHERE alert = ?1 AND NOT stands", db_int(id),
            db_int(into));
    db_exec(tx, "UPDATE alerts SET resolution = 'merged', merged_into = ?2 WHERE id = ?1",
            db_int(id), db_int(into));
}

void store_alert_settle(store_tx *tx, int64_t id)
{
    /* The end of a marginal change may never be detected, so only the significant changes
     * decide. */
    db_exec(tx,
            "UPDATE alerts SET resolution = (SELECT CASE WHEN max(ended IS NULL) THEN NULL"
            "  WHEN max(ended = 'returned') THEN 'returned' WHEN count(*) THEN 'retired'"
            "  ELSE 'withdrawn' END FROM changes WHERE alert = ?1 AND stands"
            "  AND sure = (SELECT max(sure) FROM changes WHERE alert = ?1 AND stands))"
            " WHERE id = ?1 AND merged_into IS NULL",
            db_int(id));
    char *event =
        db_first_text(tx, db_query(tx,
                                   "SELECT CASE WHEN announced IN ('opened', 'reopened')"
                                   "  THEN iif(resolution IS NULL, NULL, 'resolved')"
                                   " WHEN state = 'open' AND EXISTS"
                                   "  (SELECT 1 FROM changes WHERE alert = ?1 AND stands AND news)"
                                   "  THEN iif(announced IS NULL, 'opened', 'reopened') END"
                                   " FROM alerts WHERE id = ?1 AND merged_into IS NULL",
                                   db_int(id)));
    if (event) {
        db_exec(tx, "UPDATE alerts SET announced = ? WHERE id = ?", db_text(event), db_int(id));
        db_exec(tx, "INSERT INTO alert_news (alert, event, time_ms) VALUES (?, ?, ?)", db_int(id),
                db_text(event), db_int(clock_epoch_ms()));
    }
    free(event);
}

void store_alert_triage(store_tx *tx, int64_t id, const char *state, const char *note,
                        const char *by)
{
    cJSON *alert = store_alert_get(tx, id);
    const char *resolution = json_string(alert, "resolution");
    if (json_get(alert, "merged_into"))
        store_fail(tx, ERROR_CONFLICT, "alert %" PRId64 " is now part of alert %" PRId64, id,
                   json_integer(alert, "merged_into", 0));
    if (resolution && (text_equal(state, "open") || text_equal(state, "acknowledged")))
        store_fail(tx, ERROR_CONFLICT, "alert %" PRId64 " has resolved (%s), so it cannot be %s",
                   id, resolution, state);
    db_exec(tx,
            "UPDATE alerts SET triage = coalesce(?, triage), note = nullif(coalesce(?, note), ''),"
            " triaged_by = ?, triaged_time_ms = ? WHERE id = ?",
            db_text(state), db_text(note), db_text(by), db_int(clock_epoch_ms()), db_int(id));
    cJSON_Delete(alert);
}
