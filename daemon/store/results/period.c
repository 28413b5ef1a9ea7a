#include "store/results/period.h"

#include <inttypes.h>

#include "store/db.h"

#define PLACE(table)                                                                               \
    table ".history_time_ms, " table ".commit_depth, " table ".time_ms, " table ".id"
#define PLACE_OF_RUN "(SELECT " PLACE("edge") " FROM runs edge WHERE edge.id = ?)"

static void check_run(store_tx *tx, int64_t run)
{
    if (run &&
        !db_first_int(tx, db_query(tx, "SELECT visible FROM runs WHERE id = ?", db_int(run))))
        store_fail(tx, ERROR_NOT_FOUND, "there is no run %" PRId64, run);
}

void store_period_check(store_tx *tx, const store_period *period)
{
    check_run(tx, period->first_run);
    check_run(tx, period->last_run);
}

void db_filter_period(db_filter *filter, const store_period *period)
{
    db_filter_add(filter, " AND runs.history_time_ms >= ?", db_int(period->from_ms));
    db_filter_add(filter, " AND runs.history_time_ms <= ?", db_int(period->to_ms));
    db_filter_add(filter, " AND runs.time_ms >= ?", db_int(period->since_ms));
    db_filter_add(filter, " AND (" PLACE("runs") ") >= " PLACE_OF_RUN,
                  db_int_or_null(period->first_run));
    db_filter_add(filter, " AND (" PLACE("runs") ") <= " PLACE_OF_RUN,
                  db_int_or_null(period->last_run));
}

void store_period_times(store_tx *tx, const store_period *period, int64_t *from_ms, int64_t *to_ms)
{
    *from_ms = db_first_int(
        tx, db_query(tx,
                     "SELECT max(?1, ?2, coalesce((SELECT min(history_time_ms, time_ms) FROM runs"
                     " WHERE id = ?3), ?1))",
                     db_int(period->from_ms), db_int(period->since_ms), db_int(period->first_run)));
    *to_ms = db_first_int(
        tx, db_query(tx,
                     "SELECT min(?1, coalesce((SELECT max(history_time_ms, time_ms) FROM runs"
                     " WHERE id = ?2), ?1))",
                     db_int(period->to_ms), db_int(period->last_run)));
}
