#include "model/gate.h"

#include "base/text.h"

const char *const gate_outcome_names[GATE_FAIL + 1] = {"pass", "inconclusive", "fail"};

gate_progress gate_progress_of(const char *state, const char *unbuilt_side, bool cut_short)
{
    if (unbuilt_side)
        return text_equal(unbuilt_side, "head") ? PROGRESS_HEAD_UNBUILT : PROGRESS_BASE_UNBUILT;
    if (text_equal(state, "done"))
        return cut_short ? PROGRESS_GAVE_UP : PROGRESS_COMPLETE;
    if (text_equal(state, "failed"))
        return PROGRESS_FAILED;
    return text_equal(state, "cancelled") ? PROGRESS_CANCELLED : PROGRESS_RUNNING;
}

gate_verdict gate_judge(gate_evidence evidence)
{
    static const gate_verdict by_progress[] = {
        [PROGRESS_COMPLETE] = {GATE_INCONCLUSIVE, false, NULL},
        [PROGRESS_GAVE_UP] = {GATE_INCONCLUSIVE, false, "somebody else was using the device"},
        [PROGRESS_RUNNING] = {GATE_INCONCLUSIVE, false, "the run has not ended"},
        [PROGRESS_CANCELLED] = {GATE_INCONCLUSIVE, false, "the run was cancelled"},
        [PROGRESS_FAILED] = {GATE_INCONCLUSIVE, true, "the run failed"},
        [PROGRESS_BASE_UNBUILT] = {GATE_INCONCLUSIVE, true, "the base does not build"},
        [PROGRESS_HEAD_UNBUILT] = {GATE_FAIL, false, "the head does not build"},
    };
    gate_verdict verdict = by_progress[evidence.progress];
    const bool complete = evidence.progress == PROGRESS_COMPLETE;
    if (evidence.failed && (complete || evidence.progress == PROGRESS_GAVE_UP))
        verdict.outcome = GATE_FAIL;
    else if (complete && evidence.vouched_for && !evidence.inconclusive)
        verdict.outcome = GATE_PASS;
    return verdict;
}
