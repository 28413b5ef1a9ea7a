#include "store/results/refs.h"

#include "store/db.h"
#include "util/git_history.h"

enum { MAX_MARKED_TAGS = 1000 };

void store_refs_set(store_tx *tx, const char *project, const git_ref_list *refs)
{
    db_exec(tx, "DELETE FROM refs WHERE project = ?", db_text(project));
    for (const git_ref *ref = refs->items; ref < refs->items + refs->count; ref++)
        db_exec(tx, "REPLACE INTO refs VALUES (?, ?, ?, ?, ?, ?)", db_text(project),
                db_text(ref->name), db_int(ref->is_tag), db_text(ref->commit.text),
                db_int(ref->time_ms), db_int(ref->is_merged));
}

cJSON *store_tagged_commits(store_tx *tx, const char *project, const char *pattern)
{
    /* A shell negates a set with "[!", and GLOB with "[^". */
    return db_all_texts(tx, db_query(tx,
                                     "SELECT commit_id FROM refs WHERE project = ? AND is_tag"
                                     " AND name GLOB replace(?, '[!', '[^') GROUP BY commit_id"
                                     " ORDER BY max(commit_time_ms) DESC, max(name) DESC",
                                     db_text(project), db_text(pattern)));
}

cJSON *store_tags_of_commit(store_tx *tx, const char *project, const char *commit)
{
    return db_all_texts(tx, db_query(tx,
                                     "SELECT name FROM refs WHERE project = ? AND is_tag = 1"
                                     " AND commit_id = ? ORDER BY name",
                                     db_text(project), db_text(commit)));
}

#define RUNS_OF_REF                                                                                \
    " FROM runs INDEXED BY runs_by_commit"                                                         \
    " WHERE commit_id = refs.commit_id AND project = refs.project AND visible"

cJSON *store_tags_in_period(store_tx *tx, const char *project, const store_period *period)
{
    int64_t from_ms, to_ms;
    store_period_times(tx, period, &from_ms, &to_ms);
    db_filter query = {0};
    /* A tag is placed at the history time of its commit's runs, which may be far later than the
     * commit. Without runs, the commit's date is used. */
    db_filter_add(&query,
                  "SELECT name, commit_id AS [commit],"
                  " coalesce((SELECT history_time_ms" RUNS_OF_REF "), commit_time_ms) AS time_ms"
                  " FROM refs WHERE project = ? AND is_tag = 1 AND on_default_branch",
                  db_text(project));
    db_filter_sql(&query, " AND coalesce((SELECT max(1");
    db_filter_period(&query, period);
    db_filter_add(&query, ")" RUNS_OF_REF "), commit_time_ms BETWEEN ?", db_int(from_ms));
    db_filter_add(&query, " AND ?) ORDER BY time_ms DESC, name DESC", db_int(to_ms));
    db_filter_add(&query, " LIMIT ?", db_int(MAX_MARKED_TAGS));
    return db_all_json(tx, db_filter_query(tx, &query));
}

void store_awaited_fetch_set(store_tx *tx, const char *project, int64_t started_ms,
                             const char *failure)
{
    db_exec(tx, "REPLACE INTO awaited_fetches VALUES (?, ?, ?)", db_text(project),
            db_int(started_ms), db_text(failure));
}

int64_t store_awaited_fetch(store_tx *tx, const char *project, kb_error *failure)
{
    sqlite3_stmt *row =
        db_query(tx, "SELECT started_time_ms, failure FROM awaited_fetches WHERE project = ?",
                 db_text(project));
    if (!db_next(tx, row))
        return 0;
    const int64_t started_ms = sqlite3_column_int64(row, 0);
    if (db_column_text(row, 1))
        error_set(failure, ERROR_UNAVAILABLE, "%s", db_column_text(row, 1));
    db_done(row);
    return started_ms;
}
