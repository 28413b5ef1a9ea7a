#include "store/notify/pull_requests.h"

#include "store/db.h"

#define GATE_NOW "coalesce((SELECT gate FROM runs WHERE id = run), 'none')"
#define SELECT_PULL                                                                                \
    "SELECT number, head, base, seen_time_ms, run, comment_id, handled, commented,"                \
    " coalesce(reported, ''), " GATE_NOW ", queue_branch FROM pull_requests WHERE project = ?"

static store_pull first_pull(store_tx *tx, sqlite3_stmt *query)
{
    store_pull pull = {0};
    if (!db_next(tx, query))
        return pull;
    pull.number = sqlite3_column_int64(query, 0);
    text_copy(pull.head, sizeof pull.head, db_column_text(query, 1));
    text_copy(pull.base, sizeof pull.base, db_column_text(query, 2));
    pull.seen_time_ms = sqlite3_column_int64(query, 3);
    pull.run = sqlite3_column_int64(query, 4);
    pull.comment_id = sqlite3_column_int64(query, 5);
    pull.handled = sqlite3_column_int(query, 6);
    pull.commented = sqlite3_column_int(query, 7);
    text_copy(pull.reported, sizeof pull.reported, db_column_text(query, 8));
    text_copy(pull.gate, sizeof pull.gate, db_column_text(query, 9));
    text_copy(pull.queue_branch, sizeof pull.queue_branch, db_column_text(query, 10));
    db_done(query);
    return pull;
}

store_pull store_pull_get(store_tx *tx, const char *project, int64_t number,
                          const char *queue_branch)
{
    store_pull pull =
        first_pull(tx, db_query(tx, SELECT_PULL " AND number = ? AND queue_branch = ?",
                                db_text(project), db_int(number), db_text(queue_branch)));
    pull.number = number;
    text_copy(pull.queue_branch, sizeof pull.queue_branch, queue_branch);
    return pull;
}

store_pull store_pull_next_with_run(store_tx *tx, const char *project, const store_pull *after)
{
    return first_pull(tx, db_query(tx,
                                   SELECT_PULL " AND (number, queue_branch) > (?, ?)"
                                               " AND run IS NOT NULL AND reported IS NOT " GATE_NOW
                                               " ORDER BY number, queue_branch LIMIT 1",
                                   db_text(project), db_int(after->number),
                                   db_text(after->queue_branch)));
}

void store_pull_put(store_tx *tx, const char *project, const store_pull *pull)
{
    db_exec(tx,
            "REPLACE INTO pull_requests (project, number, head, base, seen_time_ms, run,"
            " comment_id, handled, commented, reported, queue_branch)"
            " VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            db_text(project), db_int(pull->number), db_text(pull->head), db_text(pull->base),
            db_int(pull->seen_time_ms), db_int_or_null(pull->run), db_int_or_null(pull->comment_id),
            db_int(pull->handled), db_int(pull->commented),
            db_text(pull->reported[0] ? pull->reported : NULL), db_text(pull->queue_branch));
}
