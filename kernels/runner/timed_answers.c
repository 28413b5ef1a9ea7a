#include "runner/timed_answers.h"

#define MAX_LAUNCHES_FOR_VARIETY 40

static bool launch_and_collect(steps *impl, outcome *out)
{
    return steps_sample(impl, &(sample){0}, out) && steps_collect(impl, out);
}

/* A reference that reads the outputs can accept several answers, as for a choice among ties. So
 * this looks for another launch that differs from the last timed one, and has it checked. */
static bool find_other_right_answer(steps *impl, checker *checks, bool *found, outcome *out)
{
    const int64_t launches = pass_earlier(MAX_LAUNCHES_FOR_VARIETY, 2 * impl->sample_count);
    for (int64_t i = 0; i < launches; i++) {
        if (!launch_and_collect(impl, out))
            return false;
        spots_take(&impl->spots, SPOT_A);
        const spot_difference other = spots_compare(&impl->spots, SPOT_A, SPOT_TIMED);
        if (other.tensor < 0)
            continue;
        checker trying = *checks;
        checker_suspect(&trying, other.tensor, other.element);
        const bool inspected = checker_inspect(&trying, "a repeat", out);
        *found = trying.found.verdict == VERDICT_PASS;
        return inspected;
    }
    return true;
}

static bool check_spots(steps *impl, checker *checks, bool *answers_vary, outcome *out)
{
    for (int i = 0; i < impl->checked_count && checks->found.verdict <= VERDICT_PASS; i++) {
        const spot_difference found = spots_compare(&impl->spots, i, SPOT_TIMED);
        if (found.tensor < 0)
            continue;
        const bool may_be_right = !isnan(found.got);
        *answers_vary |= may_be_right && !reference_is_available(impl->memory);
        if (may_be_right && !*answers_vary &&
            !find_other_right_answer(impl, checks, answers_vary, out))
            return false;
        if (!may_be_right || !*answers_vary)
            checker_reject_sample(checks, impl->checked_samples[i], &found);
    }
    return device_finish(impl->memory->device, "checking", out);
}

bool timed_answers_check(steps *impl, checker *checks, bool deterministic, bool *answers_vary,
                         outcome *out)
{
    if (!steps_collect(impl, out) || !checker_inspect(checks, "the last timed launch", out))
        return false;
    spots_take(&impl->spots, SPOT_TIMED);
    if (!check_spots(impl, checks, answers_vary, out))
        return false;
    for (int64_t i = 1; deterministic && i <= impl->how.repeats; i++) {
        if (!launch_and_collect(impl, out))
            return false;
        if (!checker_outputs_repeat(checks, i))
            break;
    }
    return true;
}
