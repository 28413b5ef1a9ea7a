#include "gate/accept.h"

#include <inttypes.h>

#include "compare/stored.h"
#include "store/runs/pairs.h"
#include "store/runs/run_log.h"
#include "suite/case.h"

static void check_acceptable(store_tx *tx, int64_t run, const char *filter)
{
    stored_comparison stored = compare_paired_run(tx, run);
    bool found = false;
    for (size_t i = 0; i < stored.compared->count; i++) {
        const compare_case *item = &stored.compared->cases[i];
        found |= compare_case_is_acceptable(item) &&
                 case_matches(compare_case_result(item)->detail, filter);
    }
    if (!text_equal(json_string(stored.pair, "purpose"), "gate") ||
        !text_equal(json_string(stored.pair, "state"), "done"))
        store_fail(tx, ERROR_CONFLICT, "run %" PRId64 " is not a gate that is done", run);
    else if (!found)
        store_fail(tx, ERROR_CONFLICT,
                   "run %" PRId64
                   " has nothing to accept%s; a case that broke or went missing cannot be accepted",
                   run, filter ? " among the cases that match the filter" : "");
    stored_comparison_free(&stored);
}

bool run_accept(const service *svc, int64_t run, const char *filter, const char *reason,
                const char *by_whom, kb_error *err)
{
    store_tx *tx = store_write(svc->db);
    check_acceptable(tx, run, filter);
    store_pair_accept(tx, run, filter, reason, by_whom);
    store_log_line(tx, run, "%s accepted %s", by_whom, filter ? filter : "every case");
    stored_comparison stored = compare_paired_run(tx, run);
    store_pair_set_gate(tx, run, stored.compared->verdict.outcome);
    stored_comparison_free(&stored);
    if (!store_end(tx, err))
        return false;
    events_publish(svc->events, (service_event){.kinds = EVENT_RUN_CHANGED, .run = run});
    return true;
}
