#include "service/batch.h"

#include <stddef.h>

#include "base/clock.h"
#include "store/imports/imports.h"

enum { TRANSACTION_NS = 200 * 1000 * 1000 };

store_tx *batch_tx(batch *work)
{
    if (!work->tx) {
        work->tx = store_write(work->db);
        work->due_ns = clock_monotonic_ns() + TRANSACTION_NS;
    }
    return work->tx;
}

bool batch_is_due(const batch *work)
{
    return work->tx && (!store_ok(work->tx) || clock_monotonic_ns() > work->due_ns);
}

bool batch_end(batch *work, kb_error *err)
{
    store_tx *tx = work->tx;
    work->tx = NULL;
    return (!tx || store_end(tx, err)) &&
           (!*work->stopping ||
            error_set(err, ERROR_UNAVAILABLE, "the service is stopping; send this again later"));
}

bool batch_tidy(batch *work, kb_error *err)
{
    while (store_import_sweep(batch_tx(work)) || store_import_settle(batch_tx(work))) {
        if (batch_is_due(work) && !batch_end(work, err))
            return false;
    }
    return batch_end(work, err);
}
