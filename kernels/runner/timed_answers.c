#include "runner/timed_answers.h"

static bool inspect_kept(steps *impl, checker *checks, kept_sample which, bool *answers_vary,
                         outcome *out)
{
    const kept_samples *kept = &impl->kept;
    const int64_t number = which == KEPT_FIRST ? 1 : kept->farthest.sample_number;
    if (number == impl->sample_count || checks->found.verdict > VERDICT_PASS)
        return true;
    kept_samples_put_back(kept, which);
    spots_take(&impl->spots, SPOT_A);
    *answers_vary |= spots_differ(&impl->spots, SPOT_A, SPOT_TIMED);
    for (int i = 0; i < impl->memory->count; i++)
        checker_suspect(checks, i, kept_samples_worst_element(kept, i));
    char occasion[64];
    snprintf(occasion, sizeof occasion, "timed launch %lld", (long long)number);
    return checker_inspect(checks, occasion, out);
}

/* The samples that were compared whole count as repeats. */
static bool check_repeats(steps *impl, checker *checks, outcome *out)
{
    const kept_samples *kept = &impl->kept;
    for (int i = 0; i < impl->memory->count; i++)
        if (kept_samples_worst_element(kept, i) >= 0 && impl->how.repeats > 0)
            checker_reject_repeat(checks, i, kept->farthest.sample_number - 1);
    int64_t number = kept->is_whole ? kept->added_count : 1;
    for (; number <= impl->how.repeats && checks->found.verdict <= VERDICT_PASS; number++) {
        if (!steps_sample(impl, &(sample){0}, out) || !steps_collect(impl, out))
            return false;
        checker_inspect_repeat(checks, number);
    }
    return true;
}

bool timed_answers_check(steps *impl, checker *checks, bool deterministic, bool *answers_vary,
                         outcome *out)
{
    kept_samples *kept = &impl->kept;
    if (!steps_keep_last_sample(impl, out))
        return false;
    spots_take(&impl->spots, SPOT_TIMED);
    const bool differ = kept_samples_differ(kept);
    if (!differ)
        kept_samples_close(kept); /* The reference may need the memory. */
    for (int i = 0; i < impl->memory->count; i++)
        checker_suspect(checks, i, kept_samples_worst_element(kept, i));
    const bool inspected =
        checker_inspect(checks, "the last timed launch", out) &&
        (!differ || (inspect_kept(impl, checks, KEPT_FIRST, answers_vary, out) &&
                     inspect_kept(impl, checks, KEPT_FARTHEST, answers_vary, out)));
    if (!inspected)
        return false;
    kept_samples_close(kept);
    return !deterministic || check_repeats(impl, checks, out);
}
