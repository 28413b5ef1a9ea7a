#include "compare/judge.h"

#include <math.h>

#include "base/alloc.h"
#include "compare/figure.h"
#include "detect/detect.h"
#include "util/throttling.h"

static const double UNKNOWN_NOISE_CHANGE = 0.05;

/* One process keeps its addresses, clocks and neighbours, so its interval misses all that changes
 * with them. Without history it is widened, and a spread between processes is added. */
static const double INTERVAL_WIDENING = 2, BETWEEN_PROCESSES = 0.005;

/* A lopsided interval from a disturbed machine, widened, could excuse any slowdown at all. */
static const double UNMISTAKABLE_GAP = 2;

enum { LEAST_HISTORY = 8, LEAST_HINT = 4 };

static const compare_change outcomes[3][3] = {
    [OUTCOME_GOOD] = {CHANGE_UNCHANGED, CHANGE_BROKEN, CHANGE_MISSING},
    [OUTCOME_BAD] = {CHANGE_FIXED, CHANGE_UNCHANGED, CHANGE_UNCHANGED},
    [OUTCOME_NONE] = {CHANGE_NEW, CHANGE_BROKEN, CHANGE_UNCHANGED},
};

static double smallest_change(const compare_case *item, const compare_input *input)
{
    const double wanted = input->min_change > 0
                              ? input->min_change
                              : json_number(item->head, "min_change", DETECT_DEFAULTS.min_change);
    const double base = json_number(item->base, "median_ns", 0);
    const double tick =
        fmax(json_number(item->base, "tick_ns", 0), json_number(item->head, "tick_ns", 0));
    return base > 0 ? fmax(wanted, 2 * tick / base) : wanted;
}

static double error_share(const cJSON *result)
{
    return fabs(figure_standard_error(result) / figure_value(result));
}

/* As the logarithm of a ratio. fmax() passes over the NaN of a side without an interval. */
static double noise_bound(compare_case *item, run_noise history, double z)
{
    const double base = error_share(item->base), head = error_share(item->head);
    if (history.points >= LEAST_HISTORY) {
        item->noise_from = "history";
        const double spread = significance_widen(z, history.points) * history.share;
        return hypot(fmax(spread, z * base), fmax(spread, z * head));
    }
    const double hint = history.points >= LEAST_HINT ? z * M_SQRT2 * history.share : 0;
    const double within = INTERVAL_WIDENING * hypot(fmax(base, 0), fmax(head, 0));
    const double bound = fmax(hint, z * hypot(within, M_SQRT2 * BETWEEN_PROCESSES));
    /* A CPU is shared, so on a wall clock an interval says nothing of the next process. */
    if (isfinite(base + head) && !text_equal(json_string(item->head, "timing"), "wall")) {
        item->noise_from = "interval";
        return bound;
    }
    item->noise_from = "default";
    return fmax(log1p(UNKNOWN_NOISE_CHANGE), fmax(hint, z * within));
}

/* The power cap can set in before a case on one night and after it on the next. On an H200 that
 * moved one matrix product by 13%. */
static const double MOST_BY_POWER_CAP = 0.2;

static bool is_capped(const cJSON *result)
{
    cJSON *conditions = figure_part(result, "conditions");
    const cJSON *reason;
    bool capped = false;
    cJSON_ArrayForEach (reason, json_get(conditions, "throttle_reasons"))
        capped |= text_equal(cJSON_GetStringValue(reason), "power_cap");
    cJSON_Delete(conditions);
    return capped;
}

static bool throttling_explains(const cJSON *slower, const cJSON *faster, double size)
{
    return throttling_spoiled(slower) ||
           (size <= log1p(MOST_BY_POWER_CAP) && is_capped(slower) && !is_capped(faster));
}

static void judge_figures(compare_case *item, const compare_input *input, double z)
{
    const double base = figure_value(item->base), head = figure_value(item->head);
    const bool higher = figure_higher_is_better(item->head);
    item->ratio = base != 0 ? head / base : head == 0 ? 1 : NAN;
    item->worsening = figure_worsening(base, head, higher);
    item->min_change = smallest_change(item, input);
    const double distance = fabs(head - base);
    if (!(distance > 0) || distance < item->min_change * fabs(base) * (1 - 1e-9))
        return;

    const run_noise history =
        input->noise ? input->noise(input->context, item->head) : (run_noise){0};
    const double size = isnan(item->worsening) ? distance / fabs(base) : fabs(item->worsening);
    const double gap = head > base ? figure_gap_between_intervals(item->base, item->head)
                                   : figure_gap_between_intervals(item->head, item->base);
    double bound = noise_bound(item, history, z);
    if (gap > UNMISTAKABLE_GAP && history.points < LEAST_HISTORY)
        bound = fmin(bound, size - log(gap / UNMISTAKABLE_GAP));
    item->threshold = fmax(item->min_change, expm1(bound));
    if (size <= bound * (1 + 1e-9)) {
        item->noisy = size > log1p(UNKNOWN_NOISE_CHANGE) * (1 + 1e-9);
        return;
    }
    const bool worse = (head > base) != higher;
    item->throttled = worse ? throttling_explains(item->head, item->base, size)
                            : throttling_explains(item->base, item->head, size);
    if (!item->throttled)
        item->change = worse ? CHANGE_REGRESSED : CHANGE_IMPROVED;
}

static void take_verdict(compare_case *item)
{
    const pooled_case *pooled = item->pooled;
    const double base = pooled->levels[SIDE_BASE], head = pooled->levels[SIDE_HEAD];
    item->ratio = base != 0 ? head / base : head == 0 ? 1 : NAN;
    item->worsening = figure_worsening(base, head, pooled->higher_is_better);
    item->min_change = pooled->rules.least;
    item->throttled = pooled->verdict.throttled;
    if (pooled->verdict.direction)
        item->change = (pooled->verdict.direction > 0) != pooled->higher_is_better
                           ? CHANGE_REGRESSED
                           : CHANGE_IMPROVED;
}

static bool is_wider(const cJSON *base, const cJSON *head)
{
    static const char *const bounds[] = {"rtol", "atol", "norm"};
    /* An element's bound is atol + rtol * |ref|: one of the two may stand alone. */
    const bool by_element[] = {json_get(base, "rtol") || json_get(base, "atol"),
                               json_get(head, "rtol") || json_get(head, "atol")};
    for (size_t i = 0; i < COUNT_OF(bounds); i++) {
        const bool is_norm = text_equal(bounds[i], "norm");
        if (json_number(head, bounds[i], !is_norm && by_element[1] ? 0 : INFINITY) >
            json_number(base, bounds[i], !is_norm && by_element[0] ? 0 : INFINITY))
            return true;
    }
    return false;
}

static bool any_is_wider(const cJSON *base_outputs, const cJSON *head_outputs)
{
    const cJSON *before, *after;
    cJSON_ArrayForEach (before, base_outputs) {
        cJSON_ArrayForEach (after, head_outputs) {
            if (text_equal(json_string(before, "name"), json_string(after, "name")) &&
                is_wider(json_get(before, "tolerance"), json_get(after, "tolerance")))
                return true;
        }
    }
    return false;
}

static bool loosens_tolerance(const cJSON *base, const cJSON *head)
{
    /* No tolerance is as wide as having dropped the reference. */
    if (text_equal(json_string(head, "verdict"), "unchecked") &&
        text_equal(json_string(base, "verdict"), "pass") && json_get(base, "accuracy"))
        return true;
    cJSON *before = figure_part(base, "accuracy"), *after = figure_part(head, "accuracy");
    const bool wider = any_is_wider(json_get(before, "outputs"), json_get(after, "outputs"));
    cJSON_Delete(before);
    cJSON_Delete(after);
    return wider;
}

void judge_case(compare_case *item, const compare_input *input, double z)
{
    const outcome_kind base = figure_outcome(item->base), head = figure_outcome(item->head);
    item->change = outcomes[base][head];
    item->ratio = item->worsening = item->min_change = item->threshold = NAN;
    item->loosened = loosens_tolerance(item->base, item->head);
    if (input->pooled)
        item->pooled =
            pooled_find(input->pooled, json_integer(compare_case_result(item), "series", 0));
    item->noisy = item->pooled && item->pooled->verdict.noisy;
    if (base != OUTCOME_GOOD || head != OUTCOME_GOOD)
        return;
    if (item->pooled)
        take_verdict(item);
    else
        judge_figures(item, input, z);
}
