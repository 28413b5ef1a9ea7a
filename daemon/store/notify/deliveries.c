#include "store/notify/deliveries.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/clock.h"
#include "store/db.h"
#include "util/digest.h"

#define LIFETIME_MS INT64_C(86400000)
#define KEPT_MS (30 * LIFETIME_MS)
/* A destination's messages go in order, so none is tried before the oldest that is pending. */
#define NEXT_TRY                                                                                   \
    "max(next_time_ms, (SELECT next_time_ms FROM deliveries oldest"                                \
    " WHERE oldest.state = 'pending' AND oldest.destination = deliveries.destination ORDER BY id " \
    "LIMIT 1))"
#define SELECT_DELIVERY                                                                            \
    "SELECT id, destination, summary, state, attempts, error, created_time_ms, " NEXT_TRY          \
    " AS next_time_ms,"                                                                            \
    " finished_time_ms FROM deliveries"

void store_delivery_add(store_tx *tx, const char *destination, const char *subject,
                        const char *summary, const cJSON *payload)
{
    const int64_t now_ms = clock_epoch_ms();
    /* The replacement inherits its wait, which may be one that the other side asked for. */
    const int64_t next_ms =
        db_first_int(tx, db_query(tx,
                                  "DELETE FROM deliveries WHERE state IN ('pending', 'failed')"
                                  " AND destination = ? AND subject = ? RETURNING next_time_ms",
                                  db_text(destination), db_text(subject)));
    db_exec(tx,
            "DELETE FROM deliveries WHERE state IN ('delivered', 'dismissed') AND destination = ?"
            " AND finished_time_ms < ?",
            db_text(destination), db_int(now_ms - KEPT_MS));
    char *text = json_print(payload);
    db_exec(tx,
            "INSERT INTO deliveries (uuid, destination, subject, summary, payload_json, state,"
            " created_time_ms, expiry_time_ms, next_time_ms)"
            " VALUES (?, ?, ?, ?, ?, 'pending', ?, ?, ?)",
            db_text(random_uuid().text), db_text(destination), db_text(subject), db_text(summary),
            db_text(text), db_int(now_ms), db_int(now_ms + LIFETIME_MS),
            db_int(next_ms > now_ms ? next_ms : now_ms));
    free(text);
}

store_delivery store_delivery_oldest_pending(store_tx *tx, const char *destination)
{
    store_delivery found = {0};
    sqlite3_stmt *query =
        db_query(tx,
                 "SELECT id, attempts, next_time_ms, expiry_time_ms, uuid, payload_json"
                 " FROM deliveries WHERE state = 'pending' AND destination = ? ORDER BY id LIMIT 1",
                 db_text(destination));
    if (!db_next(tx, query))
        return found;
    found.id = sqlite3_column_int64(query, 0);
    found.attempts = sqlite3_column_int64(query, 1);
    found.next_time_ms = sqlite3_column_int64(query, 2);
    found.expiry_time_ms = sqlite3_column_int64(query, 3);
    text_copy(found.uuid, sizeof found.uuid, db_column_text(query, 4));
    found.payload = json_parse(db_column_text(query, 5));
    db_done(query);
    return found;
}

void store_delivery_attempted(store_tx *tx, const char *destination, int64_t id, const char *error,
                              int64_t next_time_ms)
{
    if (error)
        db_exec(tx, "REPLACE INTO delivery_problems VALUES (?, ?)", db_text(destination),
                db_text(error));
    else
        db_exec(tx, "DELETE FROM delivery_problems WHERE destination = ?", db_text(destination));
    const char *state = !error ? "delivered" : next_time_ms ? "pending" : "failed";
    db_exec(tx,
            "UPDATE deliveries SET state = ?, attempts = attempts + 1, error = ?, next_time_ms = ?,"
            " finished_time_ms = ? WHERE id = ? AND state = 'pending'",
            db_text(state), db_text(error), db_int_or_null(next_time_ms),
            db_int_or_null(next_time_ms ? 0 : clock_epoch_ms()), db_int(id));
}

void store_deliveries_keep_destinations(store_tx *tx, const cJSON *names)
{
    char *text = json_print(names);
    db_exec(tx,
            "UPDATE deliveries SET state = 'failed', next_time_ms = NULL, finished_time_ms = ?,"
            " error = 'the configuration no longer has this destination'"
            " WHERE state = 'pending' AND destination NOT IN (SELECT value FROM json_each(?))",
            db_int(clock_epoch_ms()), db_text(text));
    free(text);
}

cJSON *store_delivery_get(store_tx *tx, int64_t id)
{
    cJSON *found = db_first_json(tx, db_query(tx, SELECT_DELIVERY " WHERE id = ?", db_int(id)));
    if (!found)
        store_fail(tx, ERROR_NOT_FOUND, "there is no delivery %" PRId64, id);
    return found;
}

static void refuse_if_settled(store_tx *tx, int64_t id)
{
    cJSON *delivery = store_delivery_get(tx, id);
    const char *state = json_string(delivery, "state");
    if (text_equal(state, "delivered") || text_equal(state, "dismissed"))
        store_fail(tx, ERROR_CONFLICT, "delivery %" PRId64 " is %s already", id, state);
    cJSON_Delete(delivery);
}

void store_delivery_retry(store_tx *tx, int64_t id)
{
    refuse_if_settled(tx, id);
    db_exec(tx,
            "UPDATE deliveries SET state = 'pending', next_time_ms = ?1, expiry_time_ms = ?1 + ?2,"
            " finished_time_ms = NULL WHERE id = ?3",
            db_int(clock_epoch_ms()), db_int(LIFETIME_MS), db_int(id));
    db_exec(tx,
            "UPDATE deliveries SET next_time_ms = ?1 WHERE state = 'pending' AND id < ?2"
            " AND destination = (SELECT destination FROM deliveries WHERE id = ?2)",
            db_int(clock_epoch_ms()), db_int(id));
}

void store_delivery_dismiss(store_tx *tx, int64_t id)
{
    refuse_if_settled(tx, id);
    db_exec(tx,
            "UPDATE deliveries SET state = 'dismissed', next_time_ms = NULL, finished_time_ms = ?"
            " WHERE id = ?",
            db_int(clock_epoch_ms()), db_int(id));
}

cJSON *store_delivery_list(store_tx *tx, const char *state, const char *destination,
                           store_page *page)
{
    db_filter query = {0};
    db_filter_sql(&query, SELECT_DELIVERY " WHERE 1");
    db_filter_add(&query, " AND id < ?", db_int_or_null(page->after));
    db_filter_add(&query, " AND state = ?", db_text(state));
    db_filter_add(&query, " AND destination = ?", db_text(destination));
    db_filter_sql(&query, " ORDER BY id DESC");
    return db_filter_page(tx, &query, page);
}

cJSON *store_destination_get(store_tx *tx, const char *name)
{
    return db_first_json(
        tx, db_query(tx,
                     "SELECT ?1 AS name, count(*) FILTER (WHERE state = 'pending') AS pending,"
                     " count(*) FILTER (WHERE state = 'failed') AS failed,"
                     " coalesce((SELECT message FROM destination_problems WHERE destination = ?1),"
                     "  (SELECT message FROM delivery_problems WHERE destination = ?1)) AS problem"
                     " FROM deliveries WHERE state IN ('pending', 'failed') AND destination = ?1",
                     db_text(name)));
}

void store_destination_set_problem(store_tx *tx, const char *name, const char *message)
{
    if (message)
        db_exec(tx, "REPLACE INTO destination_problems VALUES (?, ?)", db_text(name),
                db_text(message));
    else
        db_exec(tx, "DELETE FROM destination_problems WHERE destination = ?", db_text(name));
}

int64_t store_bookmark(store_tx *tx, const char *name)
{
    return db_first_int(tx,
                        db_query(tx, "SELECT place FROM bookmarks WHERE name = ?", db_text(name)));
}

void store_bookmark_set(store_tx *tx, const char *name, int64_t place)
{
    db_exec(tx, "REPLACE INTO bookmarks VALUES (?, ?)", db_text(name), db_int(place));
}

int64_t store_failed_run_next(store_tx *tx)
{
    return db_first_int(tx, db_query(tx, "SELECT run FROM failed_run_news ORDER BY run LIMIT 1"));
}

void store_failed_run_told(store_tx *tx, int64_t run)
{
    db_exec(tx, "DELETE FROM failed_run_news WHERE run = ?", db_int(run));
}
