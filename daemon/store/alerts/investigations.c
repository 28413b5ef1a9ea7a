#include "store/alerts/investigations.h"

#include <stdlib.h>

#include "store/db.h"

/* A drift has no one commit to find, and an imported result no case to measure again. */
#define SUBJECTS                                                                                   \
    " FROM changes c CROSS JOIN results r ON r.id = c.result CROSS JOIN jobs j ON j.id = r.job"    \
    " CROSS JOIN cases k ON k.job = j.id AND k.result = r.id CROSS JOIN runs ON runs.id = r.run"   \
    " WHERE c.stands AND c.ended IS NULL AND NOT c.drift"

cJSON *store_investigation_due(store_tx *tx, const char *project)
{
    return db_first_json(
        tx, db_query(tx,
                     "SELECT * FROM (SELECT a.id AS alert, a.last_good_commit AS good,"
                     "  a.commit_id AS bad, i.run, i.finding_json, i.search_json, i.ended,"
                     "  a.last_good_run, a.run AS history_run,"
                     "  a.state IN ('open', 'acknowledged') AND a.merged_into IS NULL"
                     "   AND a.last_good_commit <> a.commit_id AS wanted,"
                     "  i.good_commit IS NOT a.last_good_commit OR i.bad_commit IS NOT a.commit_id"
                     "   OR i.finding_json ->> 'outcome' IS 'dropped' AS afresh"
                     "  FROM alerts a LEFT JOIN investigations i ON i.alert = a.id"
                     "  WHERE a.project = ? AND a.kind = 'regression' AND NOT EXISTS (SELECT 1"
                     "   FROM runs WHERE id = i.run AND state IN ('queued', 'running'))"
                     "  AND NOT EXISTS (SELECT 1 FROM rechecks"
                     "   CROSS JOIN jobs ON jobs.id = job WHERE jobs.run = a.run)) due"
                     " WHERE NOT ended OR (wanted AND afresh"
                     "  AND EXISTS (SELECT 1" SUBJECTS " AND c.alert = due.alert))"
                     " ORDER BY alert LIMIT 1",
                     db_text(project)));
}

cJSON *store_investigation_subjects(store_tx *tx, int64_t alert)
{
    return db_all_json(
        tx,
        db_query(
            tx,
            "SELECT c.series, c.level_before AS before, c.level_after AS after, runs.suite,"
            " j.device, j.device_kind, r.device_id, k.case_json AS definition_json,"
            " (SELECT max(confirmed_by) FROM confirmations f CROSS JOIN runs p"
            "  ON p.id = confirmed_by CROSS JOIN alerts a ON a.id = ?1 WHERE f.series = c.series"
            "  AND (p.base_commit_id, p.commit_id) = (a.last_good_commit, a.commit_id))"
            " AS paired_run" SUBJECTS
            " AND c.alert = ?1 ORDER BY c.run <> (SELECT run FROM alerts WHERE id = ?1),"
            " max(c.level_after / c.level_before, c.level_before / c.level_after) DESC"
            " LIMIT ?2",
            db_int(alert), db_int(MAX_SUBJECTS)));
}

void store_investigation_save(store_tx *tx, const cJSON *due, int64_t run)
{
    char *finding = json_print(json_get(due, "finding"));
    char *search = run ? json_print(json_get(due, "search")) : NULL;
    db_exec(tx,
            "INSERT OR REPLACE INTO investigations (alert, good_commit, bad_commit, run, ended,"
            " finding_json, search_json) VALUES (?, coalesce(?, ''), coalesce(?, ''), ?, ?, ?, "
            "coalesce(?, '{}'))",
            db_int(json_integer(due, "alert", 0)), db_text(json_string(due, "good")),
            db_text(json_string(due, "bad")), db_int_or_null(run), db_int(!run), db_text(finding),
            db_text(search));
    free(search);
    free(finding);
}
