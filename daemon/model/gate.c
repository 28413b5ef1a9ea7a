#include "model/gate.h"

const char *const gate_outcome_names[GATE_FAIL + 1] = {"pass", "inconclusive", "fail"};

gate_progress gate_progress_of(run_state state, run_side unbuilt_side, bool cut_short)
{
    if (unbuilt_side != SIDE_NONE)
        return unbuilt_side == SIDE_HEAD ? PROGRESS_HEAD_UNBUILT : PROGRESS_BASE_UNBUILT;
    if (state == STATE_DONE)
        return cut_short ? PROGRESS_GAVE_UP : PROGRESS_COMPLETE;
    if (state == STATE_FAILED)
        return PROGRESS_FAILED;
    return state == STATE_CANCELLED ? PROGRESS_CANCELLED : PROGRESS_RUNNING;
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
