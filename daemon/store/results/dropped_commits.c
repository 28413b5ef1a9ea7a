#include "store/results/dropped_commits.h"

#include <stdlib.h>

#include "store/db.h"
#include "store/results/series.h"

/* They must fit on git's command line. */
enum { MAX_FORMER_TIPS = 10000 };

/* In these queries ?1 is the project and ?2 the branch. */
#define OF_BRANCH(branch) db_text((branch)->project), db_text((branch)->name)

/* The runs whose ids are in the array ?1, and the key of each of their points. */
#define MOVED_RUNS "(SELECT id FROM runs WHERE visible AND id IN (SELECT value FROM json_each(?1)))"
#define MOVED_POINTS                                                                               \
    " (series, branch, history_time_ms, commit_depth, run_time_ms, result) IN"                     \
    " (SELECT series, branch, history_time_ms, commit_depth, time_ms, results.id"                  \
    "  FROM runs CROSS JOIN results ON run = runs.id WHERE runs.id IN " MOVED_RUNS ")"
#define BRANCH_OR_LEFT "iif(?3, " LEFT_BRANCH("?2") ", ?2)"

static cJSON *first_array(store_tx *tx, sqlite3_stmt *query)
{
    char *text = db_first_text(tx, query);
    cJSON *array = text ? json_parse(text) : cJSON_CreateArray();
    free(text);
    return array;
}

bool store_branch_tip_is(store_tx *tx, const store_branch *branch, const char *commit)
{
    return db_first_int(
        tx,
        db_query(tx, "SELECT commit_id = ?3 FROM branch_tips WHERE project = ?1 AND branch = ?2",
                 OF_BRANCH(branch), db_text(commit)));
}

cJSON *store_branch_former_tips(store_tx *tx, const store_branch *branch)
{
    /* A request that names both a commit and a branch is filed there without a check. */
    return first_array(
        tx,
        db_query(
            tx,
            "SELECT coalesce((SELECT json_array(commit_id) FROM branch_tips"
            "  WHERE project = ?1 AND branch = ?2),"
            " (SELECT json_group_array(DISTINCT commit_id) FROM (SELECT commit_id FROM runs"
            "  WHERE project = ?1 AND branch = ?2 AND purpose = 'history' AND commit_depth"
            "  AND (source = 'follow' OR json_extract(request_json, '$.commit') IS NULL"
            "   OR json_extract(request_json, '$.branch') IS NULL) ORDER BY id DESC LIMIT ?3)))",
            OF_BRANCH(branch), db_int(MAX_FORMER_TIPS)));
}

void store_branch_tip_set(store_tx *tx, const store_branch *branch, const char *tip,
                          const cJSON *lost, const cJSON *gained)
{
    db_exec(tx, "REPLACE INTO branch_tips VALUES (?1, ?2, ?3)", OF_BRANCH(branch), db_text(tip));
    const cJSON *commit;
    cJSON_ArrayForEach (commit, lost)
        db_exec(tx, "REPLACE INTO dropped_commits VALUES (?1, ?2, ?3, 0)", OF_BRANCH(branch),
                db_text(commit->valuestring));
    cJSON_ArrayForEach (commit, gained)
        db_exec(tx,
                "UPDATE dropped_commits SET regained = 1"
                " WHERE (project, branch, commit_id) = (?1, ?2, ?3)",
                OF_BRANCH(branch), db_text(commit->valuestring));
}

bool store_branch_has_dropped_commits(store_tx *tx, const store_branch *branch)
{
    return db_first_int(tx,
                        db_query(tx,
                                 "SELECT 1 FROM dropped_commits WHERE project = ?1 AND branch = ?2"
                                 " AND NOT regained LIMIT 1",
                                 OF_BRANCH(branch)));
}

/* The newest leave first and the oldest return first, so that no trend has a gap meanwhile. */
cJSON *store_runs_to_move(store_tx *tx, const store_branch *branch, run_move move)
{
    /* An import may abbreviate its commit to 7 digits or more. The range lets an index find it. */
    return first_array(
        tx,
        db_query(tx,
                 "SELECT json_group_array(id) FROM (SELECT r.id FROM dropped_commits d"
                 " CROSS JOIN runs r INDEXED BY runs_by_commit"
                 " WHERE d.project = ?1 AND d.branch = ?2 AND d.regained = ?3"
                 " AND r.commit_id BETWEEN substr(d.commit_id, 1, 7) AND d.commit_id"
                 " AND instr(d.commit_id, r.commit_id) = 1 AND r.project = ?1 AND r.visible"
                 " AND r.purpose = 'history' AND r.branch = " BRANCH_OR_LEFT " GROUP BY r.id"
                 " ORDER BY iif(?3, 1, -1) * r.history_time_ms, iif(?3, 1, -1) * r.commit_depth)",
                 OF_BRANCH(branch), db_int(move == RUNS_RETURN)));
}

void store_runs_move(store_tx *tx, const store_branch *branch, run_move move, const cJSON *runs)
{
    char *text = json_print(runs);
    const db_value ids = db_text(text), name = db_text(branch->name);
    const db_value leave = db_int(move == RUNS_LEAVE);
    cJSON *counts =
        db_all_json(tx, db_query(tx,
                                 "SELECT series, count(*) AS count FROM points WHERE" MOVED_POINTS
                                 " GROUP BY 1",
                                 ids));
    db_exec(tx, "UPDATE points SET branch = " BRANCH_OR_LEFT " WHERE" MOVED_POINTS, ids, name,
            leave);
    db_exec(tx, "UPDATE runs SET branch = " BRANCH_OR_LEFT " WHERE id IN " MOVED_RUNS, ids, name,
            leave);

    /* A series is no longer absent, or retired, on the evidence of a run that has left. */
    db_exec(tx,
            "INSERT INTO changed_series SELECT series, 1 FROM absences WHERE run IN " MOVED_RUNS
            " ON CONFLICT DO UPDATE SET revision = revision + 1",
            ids);
    db_exec(tx, "DELETE FROM absences WHERE run IN " MOVED_RUNS, ids);

    const cJSON *row;
    cJSON_ArrayForEach (row, counts) {
        const int64_t count = json_integer(row, "count", 0);
        store_series_refresh(tx, json_integer(row, "series", 0),
                             move == RUNS_LEAVE ? -count : count);
    }
    cJSON_Delete(counts);
    free(text);
}
