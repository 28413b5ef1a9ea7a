#include "store/alerts/absences.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "store/db.h"

/* For `points p` and `runs l`. */
#define POINT_IS_AFTER_RUN                                                                         \
    "(p.history_time_ms, p.commit_depth, p.run_time_ms)"                                           \
    " > (l.history_time_ms, l.commit_depth, l.time_ms)"

/* The next whole run of the same suite on that model. Each of its cases has a result, so a series
 * without one has left the suite. */
static int64_t next_run_of_suite(store_tx *tx, int64_t run, const char *device)
{
    return db_first_int(
        tx, db_query(tx,
                     "SELECT n.id FROM runs l CROSS JOIN runs n ON n.branch = l.branch"
                     " WHERE l.id = ?1 AND n.project = l.project AND n.suite = l.suite"
                     " AND n.visible AND n.purpose = 'history' AND coalesce(n.filter, '') = ''"
                     " AND (n.history_time_ms, n.commit_depth, n.time_ms, n.id)"
                     "   > (l.history_time_ms, l.commit_depth, l.time_ms, l.id)"
                     " AND EXISTS (SELECT 1 FROM jobs WHERE run = n.id AND state = 'done' AND ?2 IN"
                     "  (device, (SELECT model FROM device_aliases WHERE alias = device)))"
                     " ORDER BY n.history_time_ms, n.commit_depth, n.time_ms LIMIT 1",
                     db_int(run), db_text(device)));
}

/* Imports have no suite, so missing cases are inferred. If A and B were imported together, and the
 * next import of another commit has A but not B, then B is missing. Files that are uploaded
 * separately share no series, so they are never compared. */
static int64_t next_import_of_companions(store_tx *tx, int64_t run, const char *device)
{
    return db_first_int(
        tx, db_query(tx,
                     "SELECT id FROM runs WHERE id IN (SELECT (SELECT p.run FROM points p"
                     "   CROSS JOIN runs n ON n.id = p.run"
                     "   WHERE p.series = s.id AND p.branch = l.branch"
                     "   AND " POINT_IS_AFTER_RUN " AND n.visible"
                     "   AND coalesce(n.filter, '') = '' AND n.suite IS l.suite"
                     "   AND (n.commit_id IS NULL OR n.commit_id IS NOT l.commit_id)"
                     "   AND NOT EXISTS (SELECT 1 FROM jobs WHERE run = n.id)"
                     "   AND NOT EXISTS (SELECT 1 FROM results INDEXED BY results_cancelled"
                     "    WHERE run = n.id AND reason = 'cancelled')"
                     "   ORDER BY p.history_time_ms, p.commit_depth, p.run_time_ms LIMIT 1)"
                     "  FROM runs l CROSS JOIN results r ON r.run = l.id"
                     "  CROSS JOIN series s ON s.id = r.series"
                     "  WHERE l.id = ?1 AND s.device = ?2 AND s.latest_result <> r.id)"
                     " ORDER BY history_time_ms, commit_depth, time_ms LIMIT 1",
                     db_int(run), db_text(device)));
}

/* A summary lags behind the points while a large import is being shown. */
static bool has_later_point(store_tx *tx, int64_t series, int64_t run)
{
    return db_first_int(tx, db_query(tx,
                                     "SELECT 1 FROM runs l CROSS JOIN points p WHERE l.id = ?"
                                     " AND p.series = ? AND p.branch = l.branch"
                                     " AND " POINT_IS_AFTER_RUN " LIMIT 1",
                                     db_int(run), db_int(series)));
}

/* A case whose capture fails is still in its suite, and reports under another timing method. */
static bool has_fallen_back(store_tx *tx, int64_t series)
{
    return db_first_int(
        tx, db_query(tx,
                     "SELECT 1 FROM series s CROSS JOIN series plain"
                     " ON (plain.project, plain.identity_json, plain.device, plain.metric)"
                     "  = (s.project, s.identity_json, s.device, s.metric)"
                     " CROSS JOIN results r ON r.id = plain.latest_result"
                     " WHERE s.id = ? AND s.timing != plain.timing"
                     " AND replace(s.timing, '-graph', '') = plain.timing"
                     " AND r.graph_fallback"
                     " AND NOT EXISTS (SELECT 1 FROM absences a"
                     "  WHERE a.series = plain.id AND a.last_result = r.id AND retired)",
                     db_int(series)));
}

/* The series whose latest result is of one run on one device model share their next run. */
typedef struct {
    int64_t last_run, next_run;
    char *device;
} absence_group;

static void enter_group(store_tx *tx, absence_group *group, int64_t run, const char *device,
                        bool from_suite)
{
    if (run == group->last_run && text_equal(device, group->device))
        return;
    free(group->device);
    *group = (absence_group){
        run, (from_suite ? next_run_of_suite : next_import_of_companions)(tx, run, device),
        text_dup(device)};
}

absence_list store_absences_find(store_tx *tx, const char *project)
{
    enum { SERIES, RESULT, RUN, DEVICE, FROM_SUITE, ABSENT_FROM };
    sqlite3_stmt *row =
        db_query(tx,
                 "SELECT s.id, r.id, r.run, s.device, r.job IS NOT NULL, a.run"
                 " FROM series s CROSS JOIN results r ON r.id = s.latest_result"
                 " LEFT JOIN absences a ON a.series = s.id AND a.last_result = r.id"
                 " WHERE s.project = ? AND a.retired IS NOT 1 ORDER BY r.run, s.device",
                 db_text(project));
    absence_list found = {0};
    absence_group group = {0};
    while (db_next(tx, row)) {
        const int64_t series = sqlite3_column_int64(row, SERIES);
        const bool from_suite = sqlite3_column_int(row, FROM_SUITE);
        enter_group(tx, &group, sqlite3_column_int64(row, RUN), db_column_text(row, DEVICE),
                    from_suite);
        if (!group.next_run)
            continue;
        const bool retired = from_suite && !has_fallen_back(tx, series);
        const bool known = !retired && sqlite3_column_int64(row, ABSENT_FROM) == group.next_run;
        if (known || has_later_point(tx, series, group.last_run))
            continue;
        found.items = alloc_grow(found.items, found.count, &found.capacity, sizeof *found.items);
        found.items[found.count++] =
            (series_absence){series, sqlite3_column_int64(row, RESULT), group.next_run, retired};
    }
    free(group.device);
    return found;
}

void store_absence_add(store_tx *tx, const series_absence *absence)
{
    db_exec(tx, "REPLACE INTO absences (series, last_result, run, retired) VALUES (?, ?, ?, ?)",
            db_int(absence->series), db_int(absence->last_result), db_int(absence->run),
            db_int(absence->retired));
    db_exec(tx,
            "INSERT INTO changed_series (series, revision) VALUES (?, 1)"
            " ON CONFLICT DO UPDATE SET revision = revision + 1",
            db_int(absence->series));
}
