#include "compare/compare_case.h"

const char *const compare_change_names[CHANGE_KINDS] = {
    "broken", "regressed", "missing", "improved", "fixed", "new", "retired", "unchanged"};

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

gate_outcome compare_case_gate(const compare_case *item)
{
    if (item->accepted)
        return GATE_PASS;
    if (item->change == CHANGE_BROKEN || item->change == CHANGE_REGRESSED)
        return GATE_FAIL;
    return item->holdups ? GATE_INCONCLUSIVE : GATE_PASS;
}
