#include "store/alerts/confirmations.h"

#include <math.h>

#include "base/alloc.h"
#include "store/db.h"

confirmation_list store_confirmations_of_series(store_tx *tx, int64_t series)
{
    confirmation_list list = {0};
    size_t capacity = 0;
    sqlite3_stmt *row = db_query(tx,
                                 "SELECT last_good_run, run, paired, ratio FROM confirmations"
                                 " CROSS JOIN runs ON runs.id = run WHERE series = ?"
                                 " ORDER BY history_time_ms, commit_depth, time_ms, run",
                                 db_int(series));
    while (db_next(tx, row)) {
        list.items = alloc_grow(list.items, list.count, &capacity, sizeof *list.items);
        const double ratio = sqlite3_column_double(row, 3);
        list.items[list.count++] =
            (confirmation){sqlite3_column_int64(row, 0), sqlite3_column_int64(row, 1),
                           sqlite3_column_int(row, 2), ratio > 0 ? ratio : NAN};
    }
    return list;
}

int64_t store_confirming_run(store_tx *tx, int64_t series, int64_t history_run)
{
    return db_first_int(
        tx,
        db_query(tx,
                 "SELECT confirmed_by FROM confirmations WHERE series = ? AND run = ? AND paired",
                 db_int(series), db_int(history_run)));
}

static void add_confirmation(store_tx *tx, int64_t series, confirmation found, int64_t confirmed_by)
{
    /* The joins leave it out where a run or the series has been deleted meanwhile. */
    if (db_exec(
            tx,
            "INSERT INTO confirmations (series, run, last_good_run, confirmed_by, paired, ratio)"
            " SELECT s.id, bad.id, good.id, (SELECT id FROM runs WHERE id = ?), ?, ?"
            " FROM series s, runs bad, runs good WHERE s.id = ? AND bad.id = ? AND good.id = ?"
            " ON CONFLICT DO UPDATE SET (last_good_run, confirmed_by, paired, ratio) ="
            " (excluded.last_good_run, excluded.confirmed_by, excluded.paired, excluded.ratio)"
            " WHERE NOT paired",
            db_int(confirmed_by), db_int(found.paired), db_real(found.ratio), db_int(series),
            db_int(found.run), db_int(found.last_good_run)))
        db_exec(tx,
                "INSERT INTO changed_series (series, revision) VALUES (?, 1)"
                " ON CONFLICT DO UPDATE SET revision = revision + 1",
                db_int(series));
}

bool store_confirmations_add(store_tx *tx, const remeasurement *cases, int64_t last_good_run,
                             int64_t history_run, int64_t confirmed_by)
{
    bool any = false;
    for (const subject *one = cases->subjects; one < cases->subjects + cases->subject_count;
         one++) {
        if (one->finding == UNCONFIRMED)
            continue;
        const confirmation found = {last_good_run, history_run, one->finding == CONFIRMED_PAIRED,
                                    one->ratio};
        add_confirmation(tx, one->series, found, confirmed_by);
        any = true;
    }
    return any;
}
