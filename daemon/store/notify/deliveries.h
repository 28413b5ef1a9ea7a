/* deliveries.h: the outbox, and how far the news that fills it has been read. */
#pragma once

#include "store/store.h"

/* `subject` may be NULL; else this replaces what has not been delivered on that subject. */
void store_delivery_add(store_tx *tx, const char *destination, const char *subject,
                        const char *summary, const cJSON *payload);

/* An `id` of 0 means none. The caller frees `payload`. */
typedef struct {
    int64_t id, attempts, next_time_ms, expiry_time_ms;
    char uuid[40];
    cJSON *payload;
} store_delivery;

store_delivery store_delivery_oldest_pending(store_tx *tx, const char *destination);

/* No `error` means delivered. With one, a `next_time_ms` of 0 means that it has failed for good.
 * The error is the destination's problem until another attempt succeeds. */
void store_delivery_attempted(store_tx *tx, const char *destination, int64_t id, const char *error,
                              int64_t next_time_ms);

/* Fails what is pending for any destination that is not in this array of names. */
void store_deliveries_keep_destinations(store_tx *tx, const cJSON *names);

/* Each fails the transaction unless there is such a delivery and it has not been delivered.
 * A retry also ends the wait of the older ones that must go first. */
void store_delivery_retry(store_tx *tx, int64_t id);
void store_delivery_dismiss(store_tx *tx, int64_t id);

cJSON *store_delivery_get(store_tx *tx, int64_t id);
cJSON *store_delivery_list(store_tx *tx, const char *state, const char *destination,
                           store_page *page);

/* `name`, its counts of `pending` and `failed`, and the `problem` that it has, if any. */
cJSON *store_destination_get(store_tx *tx, const char *name);
void store_destination_set_problem(store_tx *tx, const char *name, const char *message);

int64_t store_bookmark(store_tx *tx, const char *name); /* 0 where there is none */
void store_bookmark_set(store_tx *tx, const char *name, int64_t place);

int64_t store_failed_run_next(store_tx *tx); /* 0 where everybody has been told */
void store_failed_run_told(store_tx *tx, int64_t run);
