#include "store/results/commits.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "store/db.h"
#include "util/git.h"

#define IN_PROJECT " AND (?2 IS NULL OR +project = ?2)"
#define KIND "iif(is_tag, 'tags/', 'heads/')"
#define BRANCH_NAME "substr(?1, iif(?1 GLOB 'refs/heads/*', 12, iif(?1 GLOB 'heads/*', 7, 1)))"

/* What a ref can mean, in order of preference. ?1 is the ref and ?2 the project. Each query gives
 * up to two different commits, with their projects. */
static const char *const meanings[] = {
    /* The label of a run's commit. */
    "SELECT commit_id, project FROM runs WHERE commit_id = ?1 AND visible" IN_PROJECT " LIMIT 1",

    /* A ref, in git's order: as "heads/NAME" or "tags/NAME", else a tag, else a branch. An import
       may have abbreviated the commit to 7 digits or more. */
    "SELECT coalesce((SELECT max(r.commit_id) FROM runs r INDEXED BY runs_by_commit"
    "  WHERE r.commit_id BETWEEN substr(named.commit_id, 1, 7) AND named.commit_id"
    "  AND instr(named.commit_id, r.commit_id) = 1 AND r.project = named.project AND visible),"
    "  commit_id) AS id, project"
    " FROM (SELECT commit_id, project, max(2 * (name <> ?1) + is_tag) FROM refs"
    "  WHERE ?1 IN (name, " KIND " || name, 'refs/' || " KIND " || name)" IN_PROJECT
    "  GROUP BY project) named GROUP BY id LIMIT 2",

    /* The newest commit of a branch that only runs know of, as in a project of imports. */
    "SELECT id, name FROM (SELECT name, (SELECT commit_id FROM runs INDEXED BY runs_by_branch"
    "  WHERE branch = " BRANCH_NAME " AND project = name AND visible AND commit_id IS NOT NULL"
    "  ORDER BY history_time_ms DESC, commit_depth DESC, time_ms DESC, id DESC LIMIT 1) AS id"
    "  FROM projects WHERE ?2 IS NULL OR name = ?2) WHERE id IS NOT NULL GROUP BY id LIMIT 2",

    /* The start of a run's commit. */
    "SELECT commit_id, project FROM runs WHERE commit_id > ?1 AND commit_id < ?1 || char(0x10ffff)"
    " AND visible" IN_PROJECT " GROUP BY commit_id LIMIT 2",
};

static char *only_commit(store_tx *tx, sqlite3_stmt *row, const char *ref)
{
    if (!db_next(tx, row))
        return NULL;
    char *commit = text_dup(db_column_text(row, 0)), *project = text_dup(db_column_text(row, 1));
    if (db_next(tx, row)) {
        if (text_starts_with(commit, ref))
            store_fail(tx, ERROR_INVALID, "commit \"%s\" could be %s or %s; give more of it", ref,
                       commit, db_column_text(row, 0));
        else
            store_fail(tx, ERROR_INVALID, "\"%s\" is in both %s and %s; give a project", ref,
                       project, db_column_text(row, 1));
        db_done(row);
    }
    free(project);
    return commit;
}

char *store_commit_resolve(store_tx *tx, const char *project, const char *ref)
{
    if (!ref || git_is_whole_hash(ref))
        return text_dup(ref);
    for (size_t i = 0; i < COUNT_OF(meanings); i++) {
        char *commit =
            only_commit(tx, db_query(tx, meanings[i], db_text(ref), db_text(project)), ref);
        if (commit)
            return commit;
    }
    store_fail(tx, ERROR_NOT_FOUND,
               "there is no branch or tag \"%s\"%s%s, and no run of such a commit", ref,
               project ? " in the project " : "", project ? project : "");
    return text_dup(ref);
}
