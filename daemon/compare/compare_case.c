#include "compare/compare_case.h"

#include <math.h>

#include "suite/case.h"

/* These all concern speed, and noise can turn one into another, or into a regression, between two
 * gates. */
static const unsigned SPEED_HOLDUPS = 1U << HOLDUP_THROTTLED | 1U << HOLDUP_UNSETTLED |
                                      1U << HOLDUP_MAYBE_SLOWER | 1U << HOLDUP_HOST_MAYBE_SLOWER;

/* How far a later gate's slowdown may exceed the accepted one: 10% covers up to 17.5%. */
static const double MAX_ACCEPTED_FACTOR = 1.25, MAX_ACCEPTED_EXTRA = 0.05;

const char *const compare_change_names[CHANGE_KINDS] = {
    "broken", "regressed", "missing", "improved", "fixed", "new", "retired", "unchanged"};

bool compare_result_matches(const bench_result *result, const char *filter)
{
    if (!filter || !result_is_brief(result))
        return case_matches(result->detail, filter);
    bench_result whole = result_expand(result);
    const bool matches = case_matches(whole.detail, filter);
    result_free(&whole);
    return matches;
}

const bench_result *compare_case_result(const compare_case *item)
{
    return item->head ? item->head : item->base;
}

bool compare_case_has(const compare_case *item, compare_holdup holdup)
{
    return item->holdups >> holdup & 1;
}

bool compare_case_is_acceptable(const compare_case *item)
{
    return item->change != CHANGE_BROKEN && !compare_case_has(item, HOLDUP_MISSING) &&
           (item->change == CHANGE_REGRESSED || item->holdups);
}

/* As a share, and 0 for a case that is no slower. */
static double slowdown_of(const compare_case *item)
{
    if (item->host_regressed || compare_case_has(item, HOLDUP_HOST_MAYBE_SLOWER))
        return fmax(fmax(item->head->host.ns / item->base->host.ns - 1, expm1(item->worsening)), 0);
    if (item->change != CHANGE_REGRESSED)
        return fmax(expm1(item->worsening), 0);
    return item->ratio > 0 ? fmax(item->ratio, 1 / item->ratio) - 1 : INFINITY;
}

accepted_case compare_case_as_accepted(const compare_case *item)
{
    const bool for_speed = item->change == CHANGE_REGRESSED || (item->holdups & SPEED_HOLDUPS);
    return (accepted_case){compare_case_result(item)->series, item->holdups & ~SPEED_HOLDUPS,
                           for_speed ? slowdown_of(item) : NAN};
}

bool compare_case_is_covered(const compare_case *item, const acceptance *by)
{
    const accepted_case *then = &by->inherited;
    if (!compare_case_is_acceptable(item))
        return false;
    if (!then->series)
        return compare_result_matches(compare_case_result(item), by->filter);
    if (then->series != compare_case_result(item)->series)
        return false;
    const accepted_case now = compare_case_as_accepted(item);
    return !(now.holdups & ~then->holdups) &&
           (isnan(now.slowdown) ||
            now.slowdown <= MAX_ACCEPTED_FACTOR * then->slowdown + MAX_ACCEPTED_EXTRA);
}

gate_outcome compare_case_gate(const compare_case *item)
{
    if (item->accepted)
        return GATE_PASS;
    if (item->change == CHANGE_BROKEN || item->change == CHANGE_REGRESSED)
        return GATE_FAIL;
    return item->holdups ? GATE_INCONCLUSIVE : GATE_PASS;
}
