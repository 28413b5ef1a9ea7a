#include "store/alerts/absences.h"

#include "store/db.h"

#define RUN_KEY(run) "(" run ".history_time_ms, " run ".commit_depth, " run ".time_ms)"
#define POINT_KEY(point)                                                                           \
    "(" point ".history_time_ms, " point ".commit_depth, " point ".run_time_ms)"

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

/* An import names no suite, so a series is expected wherever those that came with it go on: in
 * the next import, of another commit, that has one of them. Files that are uploaded apart share
 * no series, and so are never held against each other. */
static int64_t next_import_of_companions(store_tx *tx, int64_t run, const char *device)
{
    return db_first_int(
        tx,
        db_query(tx,
                 "SELECT id FROM runs WHERE id IN (SELECT (SELECT p.run FROM points p"
                 "   CROSS JOIN runs n ON n.id = p.run"
                 "   WHERE p.series = s.id AND p.branch = l.branch"
                 "   AND " POINT_KEY("p") " > " RUN_KEY(
                     "l") " AND n.visible"
                          "   AND coalesce(n.filter, '') = '' AND n.suite IS l.suite"
                          "   AND (n.commit_id IS NULL OR n.commit_id IS NOT l.commit_id)"
                          "   AND NOT EXISTS (SELECT 1 FROM jobs WHERE run = n.id)"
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
                                     " AND " POINT_KEY("p") " > " RUN_KEY("l") " LIMIT 1",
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
                     " WHERE s.id = ? AND s.timing = plain.timing || '-graph'"
                     " AND instr(r.detail_json -> 'flags', '\"code\":\"graph_fallback\"')"
                     " AND NOT EXISTS (SELECT 1 FROM absences a"
                     "  WHERE a.series = plain.id AND a.last_result = r.id AND retired)",
                     db_int(series)));
}

static void add_group(store_tx *tx, const cJSON *group, cJSON *found)
{
    const int64_t last = json_integer(group, "run", 0);
    const bool planned = json_integer(group, "planned", 0);
    const int64_t next = (planned ? next_run_of_suite : next_import_of_companions)(
        tx, last, json_string(group, "device"));
    const cJSON *member, *members = next ? json_get(group, "members") : NULL;
    cJSON_ArrayForEach (member, members) {
        const int64_t series = json_integer(member, "series", 0);
        const bool retired = planned && !has_fallen_back(tx, series);
        if ((!retired && json_integer(member, "run", 0) == next) ||
            has_later_point(tx, series, last))
            continue;
        cJSON *absence = json_append(found, json_copy(member));
        json_set_integer(absence, "run", next);
        json_set_bool(absence, "retired", retired);
    }
}

cJSON *store_absences_find(store_tx *tx, const char *project)
{
    cJSON *found = cJSON_CreateArray();
    sqlite3_stmt *groups = db_query(
        tx,
        "SELECT r.run, s.device, r.job IS NOT NULL AS planned, json_group_array(json_object("
        " 'series', s.id, 'last_result', r.id, 'run', a.run)) AS members_json"
        " FROM series s CROSS JOIN results r ON r.id = s.latest_result"
        " LEFT JOIN absences a ON a.series = s.id AND a.last_result = r.id"
        " WHERE s.project = ? AND a.retired IS NOT 1 GROUP BY r.run, s.device",
        db_text(project));
    while (db_next(tx, groups)) {
        cJSON *group = db_row_json(groups);
        add_group(tx, group, found);
        cJSON_Delete(group);
    }
    return found;
}

void store_absence_add(store_tx *tx, const cJSON *absence)
{
    const db_value series = db_int(json_integer(absence, "series", 0));
    db_exec(tx, "REPLACE INTO absences (series, last_result, run, retired) VALUES (?, ?, ?, ?)",
            series, db_int(json_integer(absence, "last_result", 0)),
            db_int(json_integer(absence, "run", 0)), db_int(json_bool(absence, "retired", false)));
    db_exec(tx,
            "INSERT INTO changed_series (series, revision) VALUES (?, 1)"
            " ON CONFLICT DO UPDATE SET revision = revision + 1",
            series);
}
