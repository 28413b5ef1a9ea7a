#include "queue/changed_cases.h"

#include "base/clock.h"
#include "store/results/results.h"
#include "store/runs/pairs.h"

/* The job cannot be preempted meanwhile, so no further case is inspected after this long. */
#define MAX_BASE_NS 30e9

/* How many results wait in memory for their SASS, and are then stored in one transaction. */
enum { BATCH_SIZE = 64 };

typedef struct {
    store *db;
    const store_job *job;
    case_runner *const *runners;
    run_side side;
    disassembly kernels;
    struct {
        int64_t id;
        cJSON *result;
    } batch[BATCH_SIZE];
    size_t batch_count;
} side_inspection;

/* The base's last kernels are disassembled with the head's, whose confinement is never weaker. */
static bool store_batch(side_inspection *self)
{
    if (!self->batch_count)
        return true;
    const case_runner *own = self->runners[self->side];
    disassembly_finish(&self->kernels, case_runner_code(own), case_runner_watch(own));
    store_tx *tx = store_write(self->db);
    for (size_t i = 0; i < self->batch_count; i++) {
        store_result_add_inspection(tx, self->batch[i].id, self->batch[i].result);
        cJSON_Delete(self->batch[i].result);
    }
    self->batch_count = 0;
    return store_end(tx, &(kb_error){0});
}

/* False once the job is interrupted, or the store fails. */
static bool inspect_case(side_inspection *self, const pooled_case *item, bool is_first)
{
    const run_side side = self->side;
    case_runner *own = self->runners[side];
    store_tx *tx = store_read(self->db);
    cJSON *result = store_result_get(tx, item->results[side]);
    cJSON *other = store_result_get(tx, item->results[side == SIDE_BASE ? SIDE_HEAD : SIDE_BASE]);
    cJSON *definition = store_pair_case_of(tx, self->job, item->pairs[side], item->results[side]);
    const bench_case wanted = case_read(definition);
    const bool was_read = store_end(tx, &(kb_error){0});
    const bool has_runner = was_read && definition && !wanted.script && json_get(result, "kernels");
    if (has_runner && is_first) /* Python takes seconds to start. */
        case_runner_open_both(own, self->runners[SIDE_HEAD], &wanted);
    if (has_runner &&
        executor_inspect(case_runner_executor(own), &wanted, result, other, &self->kernels)) {
        self->batch[self->batch_count].id = item->results[side];
        self->batch[self->batch_count++].result = result;
    } else {
        cJSON_Delete(result);
    }
    cJSON_Delete(definition);
    cJSON_Delete(other);
    return was_read && (self->batch_count < BATCH_SIZE || store_batch(self)) &&
           !child_watch_interrupted(case_runner_watch(own), 0);
}

/* One side after the other, since only one process at a time can have the counters. */
void changed_cases_inspect(store *db, const store_job *job, const pooled_cases *changed,
                           case_runner *const runners[SIDES])
{
    const int64_t start_ns = clock_monotonic_ns();
    side_inspection self = {.db = db, .job = job, .runners = runners, .side = SIDE_BASE};
    size_t count = 0;
    while (count < changed->count && (double)(clock_monotonic_ns() - start_ns) < MAX_BASE_NS &&
           inspect_case(&self, &changed->cases[count], count == 0))
        count++;
    executor_release(case_runner_executor(runners[SIDE_BASE]));
    self.side = SIDE_HEAD;
    for (size_t i = 0; i < count; i++)
        if (!inspect_case(&self, &changed->cases[i], false))
            break;
    executor_release(case_runner_executor(runners[SIDE_HEAD]));
    store_batch(&self);
}
