#include "store/results/machine_code.h"

#include "base/clock.h"
#include "store/db.h"

void store_code_take(store_tx *tx, cJSON *code)
{
    cJSON *entry;
    cJSON_ArrayForEach (entry, code) {
        if (!entry->string || !json_string(entry, "sass"))
            continue;
        db_exec(tx,
                "INSERT INTO machine_code (hash, used_time_ms, sass) VALUES (?1, ?2, ?3)"
                " ON CONFLICT DO UPDATE SET used_time_ms = ?2",
                db_text(entry->string), db_int(clock_epoch_ms()),
                db_text(json_string(entry, "sass")));
        cJSON_DeleteItemFromObjectCaseSensitive(entry, "sass");
    }
}

char *store_code_get(store_tx *tx, const char *hash)
{
    char *sass = db_first_text(
        tx, db_query(tx, "SELECT sass FROM machine_code WHERE hash = ?", db_text(hash)));
    if (!sass)
        store_fail(tx, ERROR_NOT_FOUND,
                   "there is no code with the hash \"%.64s\": it is kept for kernels that "
                   "regressed or had counters, where nvdisasm is installed, until keep_code",
                   hash);
    return sass;
}
