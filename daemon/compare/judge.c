#include "compare/judge.h"

#include <math.h>

#include "base/text.h"
#include "compare/threshold.h"
#include "compare/tolerances.h"
#include "model/accuracy.h"
#include "model/peak_memory.h"
#include "stats/changepoint/detect.h"

/* Keeps a value that sits exactly on a limit from falling to either side by rounding. */
static const double ROUNDING = 1e-9;

/* With one of these, the head may no longer be timed or checked for the same work as the base. */
static const unsigned SUSPECT_FLAGS = 1U << FLAG_UNTIMED_SETUP | 1U << FLAG_PARTIAL_OUTPUTS |
                                      1U << FLAG_OWN_TOLERANCE | 1U << FLAG_TOO_FAST;

/* By the base's outcome, and then the head's. */
static const compare_change changes[3][3] = {
    [OUTCOME_GOOD] = {CHANGE_UNCHANGED, CHANGE_BROKEN, CHANGE_MISSING},
    [OUTCOME_BAD] = {CHANGE_FIXED, CHANGE_UNCHANGED, CHANGE_UNCHANGED},
    [OUTCOME_NONE] = {CHANGE_NEW, CHANGE_BROKEN, CHANGE_UNCHANGED},
};

static void hold_up_if(compare_case *item, bool condition, compare_holdup holdup)
{
    item->holdups |= condition ? 1U << holdup : 0;
}

static double min_change_of(const bench_result *result)
{
    return result->min_change > 0 ? result->min_change : DETECT_DEFAULTS.min_change;
}

/* The stricter side's settings apply, so that a head cannot pass by loosening its own. */
static double smallest_change(const compare_case *item, double asked_for)
{
    const bench_result *base = item->base, *head = item->head;
    const double wanted =
        asked_for > 0 ? asked_for : fmin(min_change_of(base), min_change_of(head));
    return base->value > 0 ? fmax(wanted, 2 * fmin(base->tick, head->tick) / base->value) : wanted;
}

static void set_ratio(compare_case *item, double base, double head)
{
    item->ratio = base != 0 ? head / base : head == 0 ? 1 : NAN;
    item->worsening = value_worsening(base, head, item->head->key.higher_is_better);
}

static void judge_unpaired(compare_case *item, const judge_context *context)
{
    const compare_input *input = context->input;
    const bench_result *base = item->base, *head = item->head;
    set_ratio(item, base->value, head->value);
    item->min_change = smallest_change(item, input->min_change);
    const double distance = fabs(head->value - base->value);
    if (!(distance > 0) || distance < item->min_change * fabs(base->value) * (1 - ROUNDING))
        return;

    const run_noise history =
        input->noise ? input->noise(input->context, base, head) : (run_noise){0};
    const noise_threshold noise = threshold_between(base, head, history, context->z);
    const double size = value_distance(base->value, head->value);
    const bool worse = (head->value > base->value) != head->key.higher_is_better;
    item->threshold = fmax(item->min_change, expm1(noise.log_ratio));
    item->noise_from = noise.source;
    if (size <= noise.log_ratio * (1 + ROUNDING)) {
        item->noisy = size > log1p(THRESHOLD_DEFAULT) * (1 + ROUNDING);
        hold_up_if(item, item->noisy && worse, HOLDUP_MAYBE_SLOWER);
        return;
    }
    item->other_timer = result_timers_differ(base, head);
    if (item->other_timer) {
        hold_up_if(item, worse, HOLDUP_OTHER_TIMER);
        return;
    }
    item->throttled = worse ? head->throttled : base->throttled;
    hold_up_if(item, item->throttled && worse, HOLDUP_THROTTLED);
    if (!item->throttled)
        item->change = worse ? CHANGE_REGRESSED : CHANGE_IMPROVED;
}

static void judge_paired(compare_case *item)
{
    const paired_case *paired = item->paired;
    set_ratio(item, paired->levels[SIDE_BASE], paired->levels[SIDE_HEAD]);
    item->min_change = paired->min_change;
    item->throttled = paired->verdict.throttled;
    hold_up_if(item, item->throttled, HOLDUP_THROTTLED);
    if (paired->verdict.direction)
        item->change = (paired->verdict.direction > 0) != paired->higher_is_better
                           ? CHANGE_REGRESSED
                           : CHANGE_IMPROVED;
    item->host_regressed = paired->verdict.host_rose;
    if (item->host_regressed)
        item->change = CHANGE_REGRESSED;
    hold_up_if(item, paired->verdict.host_rise_possible, HOLDUP_HOST_MAYBE_SLOWER);
}

static void judge_values(compare_case *item, const judge_context *context)
{
    if (item->paired) {
        judge_paired(item);
        return;
    }
    judge_unpaired(item, context);
    /* A throttled base is slower than its code, and so could hide a slowdown of any size. */
    if (item->base->throttled && item->change != CHANGE_REGRESSED) {
        item->throttled = true;
        hold_up_if(item, true, HOLDUP_THROTTLED);
    }
}

/* Sets `*parsed`, which the caller frees, if it had to be parsed. */
static const cJSON *accuracy_of(const bench_result *result, cJSON **parsed)
{
    const cJSON *accuracy = json_get(result->detail, "accuracy");
    *parsed = cJSON_IsRaw(accuracy) ? json_parse(accuracy->valuestring) : NULL;
    return *parsed ? *parsed : accuracy;
}

static double tolerance_used(const bench_result *result, const cJSON *accuracy)
{
    return result_is_brief(result) ? result->brief.tolerance_used
                                   : accuracy_tolerance_used(accuracy);
}

static void judge_checks(compare_case *item)
{
    cJSON *parsed[SIDES];
    const cJSON *before = accuracy_of(item->base, &parsed[SIDE_BASE]);
    const cJSON *after = accuracy_of(item->head, &parsed[SIDE_HEAD]);
    /* Dropping the reference counts as the widest possible tolerance. */
    const bool unchecked = item->head->outcome.verdict == VERDICT_UNCHECKED &&
                           (item->base->outcome.verdict == VERDICT_PASS ||
                            verdict_has_failed(item->base->outcome.verdict));
    hold_up_if(item, unchecked || tolerances_are_wider(before, after), HOLDUP_LOOSENED_TOLERANCE);
    const bool one_seed = json_number(item->base->detail, "seed", NAN) ==
                          json_number(item->head->detail, "seed", NAN);
    hold_up_if(item, one_seed && references_differ(before, after), HOLDUP_CHANGED_REFERENCE);
    item->tolerance_used[SIDE_BASE] = tolerance_used(item->base, before);
    item->tolerance_used[SIDE_HEAD] = tolerance_used(item->head, after);
    item->less_accurate =
        accuracy_has_worsened(item->tolerance_used[SIDE_BASE], item->tolerance_used[SIDE_HEAD]);
    cJSON_Delete(parsed[SIDE_BASE]);
    cJSON_Delete(parsed[SIDE_HEAD]);

    item->gained_flags = item->head->flags & ~item->base->flags & SUSPECT_FLAGS;
    hold_up_if(item, item->gained_flags, HOLDUP_GAINED_FLAG);
    if (item->gained_flags && item->change == CHANGE_IMPROVED)
        item->change = CHANGE_UNCHANGED;
}

/* A script that fails leaves an error in each of its series, so here it ran to its end. An impl
 * that no longer uses PyTorch leaves out its peak memory in the same way. */
static bool was_omitted_by_script(const compare_case *item)
{
    return item->paired && item->paired->verdict.settled &&
           (item->base->from_script || peak_memory_is_metric(item->base->key.metric)) &&
           (!item->head || item->head->outcome.reason == REASON_UNSUPPORTED);
}

static compare_holdup why_missing(const compare_case *item)
{
    if (!item->counterpart)
        return was_omitted_by_script(item) ? HOLDUP_OMITTED : HOLDUP_MISSING;
    const series_key *ours = &item->base->key, *theirs = &item->counterpart->key;
    if (!text_equal(ours->device, theirs->device))
        return HOLDUP_OTHER_DEVICE;
    return text_equal(ours->timing, theirs->timing) ? HOLDUP_OTHER_UNIT : HOLDUP_OTHER_TIMING;
}

void judge_case(compare_case *item, bool retired, const judge_context *context)
{
    const outcome_kind base = result_kind(item->base), head = result_kind(item->head);
    item->change = changes[base][head];
    item->ratio = item->worsening = item->min_change = item->threshold = NAN;
    item->tolerance_used[SIDE_BASE] = item->tolerance_used[SIDE_HEAD] = NAN;
    item->paired = paired_find(&context->input->paired, compare_case_result(item)->series);
    if (item->paired) {
        const attempt_verdict *verdict = &item->paired->verdict;
        item->noisy = verdict->noisy;
        hold_up_if(item, !verdict->settled, HOLDUP_UNSETTLED);
        hold_up_if(item, verdict->slowdown_possible, HOLDUP_MAYBE_SLOWER);
        hold_up_if(item, verdict->outputs == OUTPUTS_CHANGED, HOLDUP_CHANGED_OUTPUT);
        if (verdict->errors_on_both) {
            /* A script's error may be in a series of its own, which leaves this side absent. */
            item->change = CHANGE_UNCHANGED;
            hold_up_if(item, !compare_case_result(item)->planted, HOLDUP_FAILS_ON_BOTH);
        }
    }
    if (base == OUTCOME_GOOD && head == OUTCOME_GOOD)
        judge_values(item, context);
    else if (base == OUTCOME_BAD && head == OUTCOME_BAD)
        hold_up_if(item, !item->head->planted, HOLDUP_FAILS_ON_BOTH);
    else if (item->change == CHANGE_MISSING && retired)
        item->change = CHANGE_RETIRED;
    else if (item->change == CHANGE_MISSING)
        hold_up_if(item, true, why_missing(item));
    else if (head == OUTCOME_GOOD && !item->counterpart)
        hold_up_if(item,
                   context->nothing_compared ||
                       (item->base && outcome_is_cut_short(item->base->outcome)),
                   HOLDUP_NO_BASE);
    else if (item->head)
        hold_up_if(item, outcome_is_cut_short(item->head->outcome), HOLDUP_UNSETTLED);
    if (head == OUTCOME_GOOD && item->base && item->base->outcome.status == STATUS_MEASURED)
        judge_checks(item);
}
