/* tx.h: a transaction's error state, and paging: the part of store.h that queries need. db.c
 * implements it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"
#include "base/json.h"

typedef struct store store;
typedef struct store_tx store_tx;

bool store_ok(const store_tx *tx);

/* Gives the transaction an error of the caller's own, unless it has one already. */
void store_fail(store_tx *tx, kb_error_kind kind, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* One page of a list that is ordered by key. */
typedef struct {
    int64_t after; /* in: the key of the last item seen, or 0 */
    int limit;     /* in */
    int64_t next;  /* out: `after` for the next page, or 0 at the end */
} store_page;
