/* import_load.h: puts one uploaded file into the store, all or nothing. */
#pragma once

#include "import/import.h"
#include "model/gate.h"
#include "service/batch.h"
#include "service/spool.h"
#include "suite/catalog.h"

/* Gives the verdict of an uploaded gate. The file's own may be another version's, or edited. */
typedef gate_outcome upload_judge(store_tx *tx, int64_t run);

typedef struct {
    const spool *file;
    import_defaults defaults;
    const char *requested_by;
    const catalog *builtin;
    upload_judge *judge;
} load_request;

/* The import's id, or 0. Its runs are shown by the transaction that `work` is left in, if any.
 * Either way the caller goes on with batch_tidy(). */
int64_t load_file(batch *work, const load_request *request, bool *is_repeat, kb_error *err);
