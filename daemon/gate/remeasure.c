#include "gate/remeasure.h"

#include <math.h>

#include "base/text.h"

enum { MAX_RETRIES = 2 };

cJSON *remeasure_keys(const wanted_run *wanted)
{
    cJSON *keys = cJSON_CreateArray();
    for (size_t i = 0; i < wanted->cases->subject_count; i++) {
        const subject *one = &wanted->cases->subjects[i];
        if (wanted->only_series && one->series != wanted->only_series)
            continue;
        json_append_string(keys, one->key);
        if (one->earlier_key && !text_equal(one->earlier_key, one->key))
            json_append_string(keys, one->earlier_key);
    }
    return keys;
}

bool remeasure_should_retry(remeasurement *cases, const gate_comparison *run, bool unmeasured)
{
    const bool cut_short =
        run->stored.compared->verdict.unfinished && run->pair.unbuilt_side == SIDE_NONE;
    const bool again = (cut_short || unmeasured) && cases->retries < MAX_RETRIES;
    cases->retries = again ? cases->retries + 1 : 0;
    return again;
}

const compare_case *remeasure_find_case(const gate_comparison *run, int64_t series)
{
    const comparison *compared = run->stored.compared;
    for (size_t i = 0; i < compared->count; i++) {
        const compare_case *item = &compared->cases[i];
        if (!item->head || item->head->series != series)
            continue;
        const bool settled = item->paired ? item->paired->verdict.settled : !run->pair.run;
        return settled && !isnan(item->min_change) ? item : NULL;
    }
    return NULL;
}

subject_level remeasure_level_of(const compare_case *item, const subject *one)
{
    if (item->change != CHANGE_UNCHANGED || item->throttled || item->paired->verdict.noisy)
        return LEVEL_UNCLEAR;
    /* 0 is the old level and 1 the new. */
    const double good = (item->base->value - one->before) / (one->after - one->before);
    const double bad = (item->head->value - one->before) / (one->after - one->before);
    return fmax(good, bad) < 1.0 / 3   ? LEVEL_OLD
           : fmin(good, bad) > 2.0 / 3 ? LEVEL_NEW
                                       : LEVEL_UNCLEAR;
}

void remeasure_confirm_regressed(remeasurement *cases, const gate_comparison *run)
{
    for (subject *one = cases->subjects; one < cases->subjects + cases->subject_count; one++) {
        const compare_case *item = remeasure_find_case(run, one->series);
        if (item && item->change == CHANGE_REGRESSED) {
            one->finding = CONFIRMED_PAIRED;
            one->ratio = item->ratio;
        }
    }
}
