#include "exec/clean_reference.h"

#include "compare/tolerances.h"
#include "exec/result.h"
#include "model/result.h"

/* The Python runner declares it on demand. It does nothing, so only the reference takes time. */
#define IDLE_IMPL "kbench.idle"

static executor_status sketch_reference(executor *ex, const bench_case *wanted, int64_t seed,
                                        cJSON **clean, kb_error *err)
{
    bench_case probe = *wanted;
    probe.impl = IDLE_IMPL;
    probe.plugins = wanted->reference_plugins;
    probe.reference_plugins = NULL;
    probe.seed = seed;
    probe.is_probe = true;
    probe.has_own_seed = probe.counters = false;
    return executor_run(ex, &probe, clean, err);
}

static bool has_sketch(const cJSON *check)
{
    return json_get(cJSON_GetArrayItem(json_get(check, "outputs"), 0), "reference_sketch") != NULL;
}

/* The errors were measured against a reference that is in doubt. */
static void overrule(cJSON *result, const char *verdict)
{
    json_set_string(result, "verdict", verdict);
    cJSON_DeleteItemFromObjectCaseSensitive(result, "accuracy");
}

static executor_status verify(executor *ex, const bench_case *wanted, const cJSON *check,
                              cJSON *result, kb_error *err)
{
    const int64_t seed = json_integer(check, "seed", 0);
    cJSON *clean = NULL, *again = NULL;
    executor_status status = sketch_reference(ex, wanted, seed, &clean, err);
    const cJSON *expected = json_get(clean, "accuracy");
    if (!expected && result_read(result).outcome.verdict == VERDICT_PASS) {
        const char *cause = json_string(clean, "message");
        overrule(result, "unchecked");
        json_set_format(result, "message",
                        "the reference does not run without the impl's plug-in: %s",
                        cause ? cause : "no cause was given");
    } else if (references_differ(expected, check)) {
        /* An operator may differ from itself: from one generation of inputs to the next, which
         * leaves no sketch, or from process to process. */
        if (has_sketch(check))
            executor_release(ex);
        status = sketch_reference(ex, wanted, seed, &again, err);
        const cJSON *repeated = json_get(again, "accuracy");
        if (!repeated || !references_differ(expected, repeated)) {
            overrule(result, "mismatch");
            json_set_string(result, "message",
                            "the reference gives another answer in a process that has not loaded "
                            "the impls' plug-ins: one of them changes code or a setting that the "
                            "reference or its `draw` uses");
        }
    }
    cJSON_Delete(clean);
    cJSON_Delete(again);
    return status;
}

executor_status clean_reference_run(executor *ex, const device_info *dev, const bench_case *wanted,
                                    cJSON **result, kb_error *err)
{
    executor_status status = executor_run(ex, wanted, result, err);
    cJSON *check = cJSON_DetachItemFromObjectCaseSensitive(*result, "deciding_check");
    const result_verdict verdict = result_read(*result).outcome.verdict;
    if (check && (verdict == VERDICT_PASS || verdict == VERDICT_MISMATCH))
        status = verify(ex, wanted, check, *result, err);
    cJSON_Delete(check);
    if (check && status != EXECUTOR_DONE) {
        cJSON_Delete(*result);
        *result = status == EXECUTOR_INTERRUPTED
                      ? result_cancelled(wanted, dev)
                      : result_unmeasured(wanted, dev, REASON_MACHINE, err->message);
    }
    return status;
}
