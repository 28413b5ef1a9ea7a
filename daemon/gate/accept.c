#include "gate/accept.h"

#include <inttypes.h>

#include "gate/comparison.h"
#include "store/runs/run_log.h"
#include "suite/case.h"

static void check_acceptable(store_tx *tx, int64_t run, const gate_comparison *gate,
                             const char *filter)
{
    const comparison *compared = gate->stored.compared;
    bool found = false;
    for (size_t i = 0; i < compared->count; i++) {
        const compare_case *item = &compared->cases[i];
        found |= compare_case_is_acceptable(item) &&
                 case_matches(compare_case_result(item)->detail, filter);
    }
    if (gate->pair.purpose != PURPOSE_GATE || gate->pair.state != STATE_DONE)
        store_fail(tx, ERROR_CONFLICT, "run %" PRId64 " is not a gate that is done", run);
    else if (!found)
        store_fail(tx, ERROR_CONFLICT,
                   "run %" PRId64
                   " has nothing to accept%s; a case that broke or went missing cannot be accepted",
                   run, filter ? " among the cases that match the filter" : "");
}

/* Finds the new verdict in a read transaction, and stores it together with the acceptance. If
 * another acceptance came in between, that verdict is stale: nothing is stored. */
static bool try_accept(store *db, int64_t run, const acceptance *added, bool *stored, kb_error *err)
{
    store_tx *tx = store_read(db);
    gate_comparison gate = gate_compare_ahead(tx, run, added);
    check_acceptable(tx, run, &gate, added->filter);
    const gate_outcome outcome = gate.stored.compared->verdict.outcome;
    const size_t earlier_count = gate.acceptances.count - 1;
    gate_comparison_free(&gate);
    if (!store_end(tx, err))
        return false;

    tx = store_write(db);
    acceptance_list earlier = {0};
    store_pair_acceptances(tx, run, &earlier);
    *stored = earlier.count == earlier_count;
    acceptance_list_free(&earlier);
    if (*stored) {
        store_pair_accept(tx, run, added);
        store_log_line(tx, run, "%s accepted %s", added->by,
                       added->filter ? added->filter : "every case");
        store_pair_set_gate(tx, run, outcome);
    }
    return store_end(tx, err);
}

bool run_accept(const service *svc, int64_t run, const char *filter, const char *reason,
                const char *by_whom, kb_error *err)
{
    const acceptance added = {.filter = filter, .reason = reason, .by = by_whom};
    for (bool stored = false; !stored;) {
        if (!try_accept(svc->db, run, &added, &stored, err))
            return false;
    }
    events_publish(svc->events, (service_event){.kinds = EVENT_RUN_CHANGED, .run = run});
    return true;
}
