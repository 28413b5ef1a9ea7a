#include "gate/accept.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "gate/comparison.h"
#include "store/runs/run_log.h"

/* The caller frees them. */
static accepted_case *cases_covered(const comparison *compared, const acceptance *added,
                                    size_t *count)
{
    accepted_case *cases = alloc_zeroed(compared->count + 1, sizeof *cases);
    *count = 0;
    for (size_t i = 0; i < compared->count; i++) {
        if (compare_case_is_covered(&compared->cases[i], added))
            cases[(*count)++] = compare_case_as_accepted(&compared->cases[i]);
    }
    return cases;
}

static void check_acceptable(store_tx *tx, int64_t run, const gate_comparison *gate, bool found,
                             const char *filter)
{
    if (gate->pair.purpose != PURPOSE_GATE || gate->pair.state != STATE_DONE)
        store_fail(tx, ERROR_CONFLICT, "run %" PRId64 " is not a gate that is done", run);
    else if (!found)
        store_fail(tx, ERROR_CONFLICT,
                   "run %" PRId64
                   " has nothing to accept%s; a case that broke or was skipped cannot be accepted",
                   run, filter ? " among the cases that match the filter" : "");
}

/* Finds the new verdict in a read transaction, and stores it together with the acceptance. If
 * another acceptance came in between, that verdict is stale: nothing is stored. */
static bool try_accept(store *db, int64_t run, const acceptance *added, bool *stored, kb_error *err)
{
    store_tx *tx = store_read(db);
    gate_comparison gate = gate_compare_ahead(tx, run, added);
    size_t count = 0;
    accepted_case *cases = cases_covered(gate.stored.compared, added, &count);
    check_acceptable(tx, run, &gate, count > 0, added->filter);
    const gate_outcome outcome = gate.stored.compared->verdict.outcome;
    const size_t earlier_count = gate.acceptances.count - 1;
    gate_comparison_free(&gate);
    if (!store_end(tx, err)) {
        free(cases);
        return false;
    }

    tx = store_write(db);
    acceptance_list earlier = {0};
    store_pair_acceptances(tx, run, &earlier);
    *stored = earlier.count == earlier_count;
    acceptance_list_free(&earlier);
    if (*stored) {
        store_pair_accept(tx, run, added, cases, count);
        store_log_line(tx, run, "%s accepted %s", added->by,
                       added->filter ? added->filter : "every case");
        store_pair_set_gate(tx, run, outcome);
    }
    free(cases);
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
