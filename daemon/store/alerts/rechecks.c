#include "store/alerts/rechecks.h"

#include <stdlib.h>

#include "store/db.h"
#include "store/functions.h"
#include "store/results/points.h"

#define JOB_RESULTS                                                                                \
    " FROM jobs j CROSS JOIN runs own ON own.id = j.run"                                           \
    " CROSS JOIN cases k ON k.job = j.id CROSS JOIN results r ON r.id = k.result"
#define POINTS_OF_RESULT " FROM points p WHERE p.series = r.series AND p.branch = own.branch"
#define POINT_PLACE "(p.history_time_ms, p.commit_depth, p.run_time_ms)"
#define OWN_PLACE "(own.history_time_ms, own.commit_depth, own.time_ms)"
#define POINT_IS_GOOD SQL_IS_GOOD("p")
#define WAS_USABLE                                                                                 \
    " AND p.result < r.id AND p.run <> own.id AND " POINT_IS_GOOD " AND NOT " POINT_IS_THROTTLED   \
    " AND (SELECT visible FROM runs WHERE id = p.run)"
#define EARLIER_POINTS                                                                             \
    POINTS_OF_RESULT " AND " POINT_PLACE " <= " OWN_PLACE WAS_USABLE                               \
                     " ORDER BY p.history_time_ms DESC, p.commit_depth DESC, p.run_time_ms DESC,"  \
                     " p.result DESC"
#define LATER_POINTS POINTS_OF_RESULT " AND " POINT_PLACE " > " OWN_PLACE WAS_USABLE

cJSON *store_recheck_due(store_tx *tx, const char *project)
{
    return db_first_json(
        tx, db_query(tx,
                     "SELECT c.job, j.run AS history_run, own.suite, own.commit_id AS [commit],"
                     " j.device, j.device_kind, j.device_id, c.last_good_run, c.search_json,"
                     " (SELECT c.run FROM runs WHERE id = c.last_good_run) AS run,"
                     " awaited.state AS run_state FROM rechecks c CROSS JOIN jobs j ON j.id = c.job"
                     " CROSS JOIN runs own ON own.id = j.run"
                     " LEFT JOIN runs awaited ON awaited.id = c.run WHERE own.project = ?"
                     " AND coalesce(awaited.state, '') NOT IN ('queued', 'running')"
                     " ORDER BY c.job LIMIT 1",
                     db_text(project)));
}

cJSON *store_recheck_next_base(store_tx *tx, int64_t job, int64_t before_run)
{
    return db_first_json(
        tx, db_query(tx,
                     "WITH previous AS MATERIALIZED (SELECT r.series,"
                     "  (SELECT p.run" EARLIER_POINTS " LIMIT 1) AS run" JOB_RESULTS
                     "  CROSS JOIN series s ON s.id = r.series WHERE j.id = ?1"
                     "  AND NOT " SERIES_IS_PLANTED " AND NOT EXISTS (SELECT 1" LATER_POINTS "))"
                     " SELECT run, (SELECT commit_id FROM runs WHERE id = previous.run"
                     "  AND EXISTS (SELECT 1 FROM jobs WHERE jobs.run = runs.id)) AS [commit],"
                     " json_group_array(series) AS series_json FROM previous"
                     " WHERE run < coalesce(?2, run + 1) GROUP BY run ORDER BY run DESC LIMIT 1",
                     db_int(job), db_int_or_null(before_run)));
}

cJSON *store_recheck_case(store_tx *tx, int64_t job, int64_t result, int count)
{
    return db_first_json(
        tx, db_query(tx,
                     "SELECT k.case_json AS definition_json,"
                     " (SELECT json_group_array(value) FROM (SELECT p.value" EARLIER_POINTS
                     " LIMIT ?3)) AS earlier_json" JOB_RESULTS " WHERE j.id = ?1 AND k.result = ?2",
                     db_int(job), db_int(result), db_int(count)));
}

void store_recheck_save(store_tx *tx, const cJSON *due, int64_t run)
{
    const db_value job = db_int(json_integer(due, "job", 0));
    const int64_t last_good_run = json_integer(due, "last_good_run", 0);
    if (!last_good_run) {
        db_exec(tx, "DELETE FROM rechecks WHERE job = ?", job);
        return;
    }
    char *search = run ? json_print(json_get(due, "search")) : NULL;
    db_exec(tx,
            "UPDATE rechecks SET last_good_run = ?, run = ?, search_json = coalesce(?, '{}')"
            " WHERE job = ?",
            db_int(last_good_run), db_int_or_null(run), db_text(search), job);
    free(search);
}
