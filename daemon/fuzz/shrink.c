#include "fuzz/shrink.h"

#include <math.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "suite/catalog.h"

/* A mismatch is not shrunk to the edge of its tolerance, where another GPU might pass. */
#define MIN_TOLERANCE_USED 1.5

typedef struct {
    fuzz_judge *judge;
    fuzz_input *input;
    probe *seen;
    int64_t deadline_ns;
    bool progressed;
} shrinker;

/* Takes `smaller`, and returns whether it is now the input. */
static bool try_instead(shrinker *self, fuzz_input smaller)
{
    probe seen = {0};
    const bool fails =
        clock_monotonic_ns() < self->deadline_ns &&
        judge_input(self->judge, &smaller, &seen) == INPUT_FAULT &&
        judge_is_same_fault(self->seen, &seen) &&
        (seen.outcome.verdict != VERDICT_MISMATCH ||
         seen.tolerance_used >= fmin(MIN_TOLERANCE_USED, 0.95 * self->seen->tolerance_used)) &&
        /* Errors are not retried with other seeds: they do not depend on the seed, and each costs a
         * new process. */
        (seen.outcome.status == STATUS_ERROR || judge_fault_repeats(self->judge, &smaller, &seen));
    fuzz_input_free(fails ? self->input : &smaller);
    probe_free(fails ? self->seen : &seen);
    if (fails) {
        *self->input = smaller;
        *self->seen = seen;
        self->progressed = true;
    }
    return fails;
}

static bool drop_change(shrinker *self, size_t index)
{
    fuzz_input plainer = fuzz_input_copy(self->input);
    value_changes *values = &plainer.values;
    values->count--;
    for (size_t i = index; i < values->count; i++)
        values->items[i] = values->items[i + 1];
    return try_instead(self, plainer);
}

static bool soften_change(shrinker *self, size_t index)
{
    const value_change *change = &self->input->values.items[index];
    const bool grows = change->kind == VALUES_SCALE || change->kind == VALUES_MEAN ||
                       change->kind == VALUES_OUTLIER;
    if (!grows || fabs(change->amount) < (change->kind == VALUES_SCALE ? 4 : 2))
        return false;
    fuzz_input milder = fuzz_input_copy(self->input);
    milder.values.items[index].amount /= 2;
    return try_instead(self, milder);
}

/* To what the suite has, which may be nothing. */
static void restore_param(shrinker *self, const number_param *param)
{
    const cJSON *own = json_get(case_read(self->input->base).params, param->name);
    const cJSON *now = json_get(self->input->params, param->name);
    const bool is_size = param->type != NUMBER_FLOAT && own && !(cJSON_GetNumberValue(own) < 1);
    if (!now || is_size || json_same_value(own, now))
        return;
    fuzz_input plainer = fuzz_input_copy(self->input);
    if (own)
        json_set(plainer.params, param->name, json_copy(own));
    else
        cJSON_DeleteItemFromObjectCaseSensitive(plainer.params, param->name);
    try_instead(self, plainer);
}

static bool drop_entry(shrinker *self, const number_param *param, int index)
{
    fuzz_input shorter = fuzz_input_copy(self->input);
    cJSON_DeleteItemFromArray(json_get(shorter.params, param->name), index);
    return try_instead(self, shorter);
}

static int list_length(const shrinker *self, const number_param *param)
{
    return cJSON_GetArraySize(json_get(self->input->params, param->name));
}

static bool reduce_param(shrinker *self, const number_param *param)
{
    static const double factors[] = {0, 1.0 / 16, 0.5, 0.75};
    fuzz_input last = {0};
    bool reduced = false;
    for (size_t i = 0; !reduced && i < COUNT_OF(factors); i++) {
        fuzz_input smaller = fuzz_input_copy(self->input);
        const bool is_new = fuzz_input_scale(&smaller, param, factors[i]) &&
                            !cJSON_Compare(smaller.params, last.params, true);
        reduced = is_new && try_instead(self, fuzz_input_copy(&smaller));
        fuzz_input_free(&last);
        last = smaller;
    }
    fuzz_input_free(&last);
    return reduced;
}

void fuzz_shrink(fuzz_judge *judge, const cJSON *op, fuzz_input *input, probe *seen,
                 int64_t deadline_ns)
{
    const number_params params = number_params_of(op);
    shrinker self = {judge, input, seen, deadline_ns, .progressed = true};
    while (self.progressed) {
        self.progressed = false;
        for (size_t i = input->values.count; i-- > 0;)
            drop_change(&self, i);
        for (const number_param *param = params.items; param < params.items + params.count;
             param++) {
            restore_param(&self, param);
            for (int i = list_length(&self, param); i-- > 0 && list_length(&self, param) > 1;)
                drop_entry(&self, param, i);
            while (reduce_param(&self, param))
                continue;
        }
        for (size_t i = 0; i < input->values.count; i++)
            while (soften_change(&self, i))
                continue;
    }
}
