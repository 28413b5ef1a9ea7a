#include "store/pairs.h"

#include "store/db.h"

void store_pair_set_fetch_ref(store_tx *tx, int64_t run, const char *ref)
{
    db_exec(tx, "UPDATE runs SET fetch_ref = ? WHERE id = ?", db_text(ref), db_int(run));
}

void store_pair_set_base(store_tx *tx, int64_t run, const char *commit)
{
    db_exec(tx, "UPDATE runs SET base_commit_id = ? WHERE id = ?", db_text(commit), db_int(run));
}

void store_pair_set_unbuilt(store_tx *tx, int64_t run, const char *side)
{
    db_exec(tx, "UPDATE runs SET unbuilt_side = ? WHERE id = ?", db_text(side), db_int(run));
}

void store_pair_pin_job(store_tx *tx, const store_job *job, const char *device_id)
{
    db_exec(tx,
            "UPDATE jobs SET target_device_id = ? WHERE id = ?"
            " AND (SELECT base_commit_id FROM runs WHERE id = run) IS NOT NULL",
            db_text(device_id), db_int(job->id));
}

cJSON *store_pair_get(store_tx *tx, int64_t run)
{
    return db_first_json(
        tx, db_query(tx,
                     "SELECT id, state, purpose, message, unbuilt_side,"
                     " (SELECT count(*) FROM results WHERE run = runs.id"
                     "  AND reason IN ('busy', 'cancelled')) AS cut_short FROM runs"
                     " WHERE id = ? AND (purpose <> 'history' OR base_commit_id IS NOT NULL)",
                     db_int(run)));
}
