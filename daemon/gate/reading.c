#include "gate/reading.h"

#include <math.h>

#include "stats/changepoint/detect.h"

reading_kind reading_kind_of(result_outcome outcome)
{
    if (outcome_is_cut_short(outcome))
        return READING_CUT_SHORT;
    const outcome_kind kind = outcome_kind_of(outcome);
    if (kind != OUTCOME_BAD)
        return kind == OUTCOME_GOOD ? READING_GOOD : READING_NONE;
    if (outcome.status == STATUS_MEASURED)
        return READING_WRONG;
    const bool fatal = outcome.reason == REASON_CRASH || outcome.reason == REASON_CUDA_ERROR;
    return fatal ? READING_FAULT : READING_ERROR;
}

double reading_level(const cJSON *quantiles, double value)
{
    double values[ATTEMPT_QUANTILES];
    size_t count = 0;
    const cJSON *quantile;
    cJSON_ArrayForEach (quantile, quantiles) {
        if (count < ATTEMPT_QUANTILES && cJSON_IsNumber(quantile))
            values[count++] = quantile->valuedouble;
    }
    return count == ATTEMPT_QUANTILES ? attempts_level(values) : value;
}

double reading_min_change(double min_change, double tick, double value)
{
    const double wanted = min_change > 0 ? min_change : DETECT_DEFAULTS.min_change;
    return fmax(wanted, value > 0 ? 2 * tick / value : 0);
}
