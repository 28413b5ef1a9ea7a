#include "store/results/earlier_runs.h"

#include <stdlib.h>

#include "store/db.h"

/* Once a commit has been measured this often, its level counts as the usual one. */
enum { MAX_RUNS_BACK = 30 };

earlier_runs store_earlier_runs(store_tx *tx, int64_t run, int64_t series)
{
    char *commit =
        db_first_text(tx, db_query(tx, "SELECT commit_id FROM runs WHERE id = ?", db_int(run)));
    sqlite3_stmt *row = db_query(
        tx,
        "SELECT p.run, e.commit_id FROM points p CROSS JOIN runs e ON e.id = p.run"
        " WHERE p.series = ?2 AND p.branch = (SELECT branch FROM runs WHERE id = ?1)"
        " AND (p.history_time_ms, p.commit_depth, p.run_time_ms)"
        "  <= (SELECT history_time_ms, commit_depth, time_ms FROM runs WHERE id = ?1)"
        " AND e.id <> ?1 AND e.visible AND e.state = 'done' AND coalesce(e.filter, '') = ''"
        " AND e.suite IS (SELECT suite FROM runs WHERE id = ?1)"
        " ORDER BY p.history_time_ms DESC, p.commit_depth DESC, p.run_time_ms DESC, p.result DESC"
        " LIMIT ?3",
        db_int(run), db_int(series), db_int(MAX_RUNS_BACK));
    earlier_runs found = {0};
    for (size_t count = 0; count < EARLIER_COMMITS && db_next(tx, row);) {
        const int64_t id = sqlite3_column_int64(row, 0);
        found.previous = found.previous ? found.previous : id;
        if (commit && text_equal(commit, db_column_text(row, 1)))
            continue;
        found.commits[count++] = id;
        free(commit);
        commit = text_dup(db_column_text(row, 1));
    }
    db_done(row);
    free(commit);
    return found;
}

bool store_regression_is_alerted(store_tx *tx, int64_t series, int64_t run)
{
    return db_first_int(
        tx, db_query(tx,
                     "SELECT 1 FROM changes c CROSS JOIN runs n ON n.id = c.run"
                     " WHERE c.series = ? AND c.kind = 'regression' AND c.stands AND c.alert"
                     " AND (n.history_time_ms, n.commit_depth, n.time_ms)"
                     "  > (SELECT history_time_ms, commit_depth, time_ms FROM runs WHERE id = ?)",
                     db_int(series), db_int(run)));
}
