#include "gate/verdict_thread.h"

#include "gate/comparison.h"
#include "store/results/results.h"
#include "util/log.h"

enum { RETRY_MS = 2000 };

static void flag_changed_outputs(store_tx *tx, const comparison *compared)
{
    for (size_t i = 0; i < compared->count; i++) {
        const compare_case *item = &compared->cases[i];
        if (item->head && compare_case_has(item, HOLDUP_CHANGED_OUTPUT))
            store_result_flag(tx, item->head->id, "changed_output",
                              "the base's output is repeatable, and the head's differs from it");
    }
}

gate_outcome verdict_judge_upload(store_tx *tx, int64_t run)
{
    const store_side base = {.run = run, .base_of_pair = true, .hidden = true};
    gate_comparison gate = gate_compare(tx, &base, &(store_side){.run = run, .hidden = true}, 0);
    const gate_outcome outcome = gate.stored.compared->verdict.outcome;
    gate_comparison_free(&gate);
    return outcome;
}

/* The evidence cannot change between the two transactions: no job is left to add a result, and an
 * acceptance needs a run that is done. */
static bool judge_next_run(const service *svc, int64_t *run, kb_error *err)
{
    store_tx *tx = store_read(svc->db);
    *run = store_pair_next_to_judge(tx);
    if (!*run)
        return store_end(tx, err);
    gate_comparison gate = gate_compare_ahead(tx, *run, NULL);
    bool ok = store_end(tx, err);
    if (ok) {
        tx = store_write(svc->db);
        flag_changed_outputs(tx, gate.stored.compared);
        store_pair_set_gate(tx, *run, gate.stored.compared->verdict.outcome);
        ok = store_end(tx, err);
    }
    gate_comparison_free(&gate);
    if (ok)
        events_publish(svc->events, (service_event){.kinds = EVENT_RUN_CHANGED, .run = *run});
    return ok;
}

static void *judge_runs(void *context)
{
    service_thread *self = context;
    int64_t wait_ms;
    do {
        kb_error err;
        int64_t run;
        const bool ok = judge_next_run(self->svc, &run, &err);
        if (!ok)
            log_error("judging a paired run: %s; trying again", err.message);
        wait_ms = !ok ? RETRY_MS : run ? 0 : WAKEUP_FOREVER;
    } while (wakeup_wait(&self->wake, wait_ms));
    return NULL;
}

static void on_event(void *context, const service_event *event)
{
    (void)event;
    wakeup_signal(&((service_thread *)context)->wake);
}

service_thread *verdict_thread_start(const service *svc, kb_error *err)
{
    return service_thread_start(svc, judge_runs, EVENT_RUN_CHANGED, on_event, err);
}
