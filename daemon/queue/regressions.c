#include "queue/regressions.h"

#include "base/clock.h"
#include "store/results/results.h"
#include "store/runs/pairs.h"

/* The job cannot be preempted meanwhile, so no further case is inspected after this long. */
#define MAX_BASE_NS 30e9

/* False once the job is interrupted, or the store fails. */
static bool inspect_side(store *db, const store_job *job, const pooled_case *item, run_side side,
                         case_runner *const runners[SIDES], bool is_first)
{
    kb_error err;
    case_runner *own = runners[side];
    store_tx *tx = store_read(db);
    cJSON *result = store_result_get(tx, item->results[side]);
    cJSON *other = store_result_get(tx, item->results[side == SIDE_BASE ? SIDE_HEAD : SIDE_BASE]);
    cJSON *definition = store_pair_case_of(tx, job, item->pairs[side], item->results[side]);
    const bench_case wanted = case_read(definition);
    bool ok = store_end(tx, &err);
    const bool has_runner = ok && definition && !wanted.script && json_get(result, "kernels");
    if (has_runner && is_first) /* Python takes seconds to start. */
        case_runner_open_both(own, runners[SIDE_HEAD], &wanted);
    if (has_runner && executor_inspect(case_runner_executor(own), &wanted, result, other)) {
        tx = store_write(db);
        store_result_add_inspection(tx, item->results[side], result);
        ok = store_end(tx, &err);
    }
    cJSON_Delete(definition);
    cJSON_Delete(other);
    cJSON_Delete(result);
    return ok && !child_watch_interrupted(case_runner_watch(own), 0);
}

/* One side after the other, since only one process at a time can have the counters. */
void regressions_inspect(store *db, const store_job *job, const next_attempt *settled,
                         case_runner *const runners[SIDES])
{
    const int64_t start_ns = clock_monotonic_ns();
    size_t count = 0;
    while (count < settled->regressed.count &&
           (double)(clock_monotonic_ns() - start_ns) < MAX_BASE_NS &&
           inspect_side(db, job, &settled->regressed.cases[count], SIDE_BASE, runners, count == 0))
        count++;
    executor_release(case_runner_executor(runners[SIDE_BASE]));
    for (size_t i = 0; i < count; i++)
        if (!inspect_side(db, job, &settled->regressed.cases[i], SIDE_HEAD, runners, false))
            break;
    executor_release(case_runner_executor(runners[SIDE_HEAD]));
}
