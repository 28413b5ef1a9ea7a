#include "store/results/commits.h"

#include <stdlib.h>

#include "store/db.h"

static char *commit_after(store_tx *tx, const char *project, const char *prefix, const char *after)
{
    return db_first_text(
        tx, db_query(tx,
                     "SELECT commit_id FROM runs WHERE commit_id >= ?1"
                     " AND commit_id < ?1 || char(0x10ffff) AND commit_id > ?2 AND visible"
                     " AND (?3 IS NULL OR project = ?3) ORDER BY commit_id LIMIT 1",
                     db_text(prefix), db_text(after), db_text(project)));
}

char *store_commit_resolve(store_tx *tx, const char *project, const char *prefix)
{
    char *first = prefix ? commit_after(tx, project, prefix, "") : NULL;
    if (!first)
        return text_dup(prefix);
    char *second = text_equal(first, prefix) ? NULL : commit_after(tx, project, prefix, first);
    if (second)
        store_fail(tx, ERROR_INVALID, "commit \"%s\" could be %s or %s; give more of it", prefix,
                   first, second);
    free(second);
    return first;
}
