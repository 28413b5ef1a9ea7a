#include "store/runs/half_pair.h"

#include "store/db.h"
#include "store/runs/pairs.h"

#define IN_PAIR " FROM cases WHERE job = ?1 AND attempt = ?2 AND pair = ?3"

static void count_again(store_tx *tx, const store_job *job)
{
    db_exec(tx,
            "UPDATE jobs SET (cases, cases_done) ="
            " (SELECT count(*), count(result) FROM cases WHERE job = ?1) WHERE id = ?1",
            db_int(job->id));
    db_exec(
        tx,
        "UPDATE runs SET (measured, skipped, errors, failed_verdicts) = (SELECT"
        "  count(*) FILTER (WHERE status = 'measured'),"
        "  count(*) FILTER (WHERE status = 'skipped'), count(*) FILTER (WHERE status = 'error'),"
        "  count(*) FILTER (WHERE verdict_has_failed(verdict))"
        " FROM results WHERE run = ?1) WHERE id = ?1",
        db_int(job->run));
}

static bool reopen(store_tx *tx, const store_job *job, const store_case *next)
{
    const int64_t pair = next->definition.pair;
    if (!pair ||
        !db_exec(tx,
                 "DELETE FROM results WHERE id IN (SELECT result" IN_PAIR ")"
                 " AND status <> 'error' AND coalesce(verdict, 'pass') IN ('pass', 'unchecked')",
                 db_int(job->id), db_int(next->attempt), db_int(pair)))
        return false;
    db_exec(tx, "DELETE" IN_PAIR " AND NOT EXISTS (SELECT 1 FROM results WHERE id = cases.result)",
            db_int(job->id), db_int(next->attempt), db_int(pair));
    const cJSON *calls = next->definition.only_calls;
    store_pair_add_case(tx, pair, next->side == SIDE_BASE ? SIDE_HEAD : SIDE_BASE, next->attempt,
                        calls);
    store_pair_add_case(tx, pair, next->side, next->attempt, calls);
    count_again(tx, job);
    return true;
}

bool store_half_pair_reopen(store_tx *tx, const store_job *job)
{
    const store_case next = store_case_next(tx, job->id);
    const bool reopened = reopen(tx, job, &next);
    store_case_free(&next);
    return reopened;
}
