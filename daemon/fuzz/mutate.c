#include "fuzz/mutate.h"

#include <math.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/text.h"
#include "kbench_math.h"

#define PICK(random, ...)                                                                          \
    ((const double[]){__VA_ARGS__})[random_below(random, COUNT_OF(((const double[]){__VA_ARGS__})))]

enum { MAX_GROWTH = 64, MAX_LIST_LENGTH = 256 };

uint32_t random_bits(uint64_t *random)
{
    *random = kb_random_bits(*random, 0);
    return (uint32_t)(*random >> 32);
}

size_t random_below(uint64_t *random, size_t end)
{
    return random_bits(random) % end;
}

/* From `low` to `high`, with each octave as likely as another. */
static double log_uniform(uint64_t *random, double low, double high)
{
    return low * pow(high / low, random_bits(random) * 0x1p-32);
}

static double prime_from(double start)
{
    int64_t number = (int64_t)fmax(2, start);
    for (int64_t divisor = 2; divisor * divisor <= number; divisor++) {
        if (number % divisor == 0) {
            number++;
            divisor = 1;
        }
    }
    return (double)number;
}

static double size_near(double size, const number_param *param, uint64_t *random)
{
    const double tile = PICK(random, 8, 16, 32, 48, 64, 96, 128, 192, 256);
    const double beside = PICK(random, -1, 0, 1), any = log_uniform(random, 1, 4 * size);
    switch (random_below(random, 10)) {
    case 0:
        return PICK(random, 1, 1, 2, 3);
    case 1:
        return prime_from(fmin(any, 0x1p32));
    case 2:
        return size + PICK(random, -1, 1);
    case 3:
    case 4:
        return tile * ceil(any / tile) + beside;
    case 5:
        return exp2(round(log2(any))) + beside;
    case 6:
        return floor(size * PICK(random, 0.25, 0.5, 0.75, 1.5, 3));
    case 7:
        return param->max <= MAX_GROWTH * size && beside > 0 ? param->max
                                                             : number_param_floor(param, size);
    default:
        return size * PICK(random, 2, 4, 8, 16, 32, MAX_GROWTH) + (beside > 0);
    }
}

/* For a param that is left out, or whose value is not a size, such as a window of -1. */
static double any_size_in(const fuzz_input *input, const number_params *params, uint64_t *random)
{
    const number_param *other = &params->items[random_below(random, params->count)];
    return other->type == NUMBER_INT ? fmax(1, json_number(input->params, other->name, 1)) : 1;
}

static double int_near(double current, const fuzz_input *input, const number_params *params,
                       const number_param *param, uint64_t *random)
{
    const double size = current >= 1 ? current : any_size_in(input, params, random);
    return fmax(number_param_floor(param, current),
                floor(fmin(param->max, size_near(size, param, random))));
}

/* A list whose entries vary. Its length is sometimes another param's value, as operators often
 * require. */
static cJSON *list_near(const cJSON *current, const fuzz_input *input, const number_params *params,
                        const number_param *param, uint64_t *random)
{
    const int given = cJSON_GetArraySize(current);
    const double other = any_size_in(input, params, random);
    const int length = (int)fmax(
        1, PICK(random, given, given, given + 1, other <= MAX_LIST_LENGTH ? other : given - 1));
    cJSON *list = cJSON_CreateArray();
    for (int i = 0; i < length; i++) {
        const double entry = given ? cJSON_GetArrayItem(current, i % given)->valuedouble : 1;
        const bool kept = given && random_below(random, 3) == 0;
        json_append(
            list, cJSON_CreateNumber(kept ? entry : int_near(entry, input, params, param, random)));
    }
    return list;
}

static double float_near(double current, const number_param *param, uint64_t *random)
{
    const double size = current != 0 ? current : fmin(1, param->max);
    const double tried = PICK(random, param->min, param->max, size * 1e-12, size * 1e-6,
                              size * 1e-3, size * 0.1, size * 0.5, size * 2, size * 10);
    char *rounded = text_format("%.3g", isfinite(tried) ? tried : size);
    const double value = fmax(param->min, fmin(param->max, strtod(rounded, NULL)));
    free(rounded);
    return value;
}

size_t mutate_param(fuzz_input *input, const number_params *params, uint64_t *random)
{
    const size_t index = random_below(random, params->count);
    const number_param *param = &params->items[index];
    const double current = json_number(input->params, param->name, 0);
    if (param->type == NUMBER_LIST)
        json_set(input->params, param->name,
                 list_near(json_get(input->params, param->name), input, params, param, random));
    else
        json_set_number(input->params, param->name,
                        param->type == NUMBER_INT ? int_near(current, input, params, param, random)
                                                  : float_near(current, param, random));
    return index;
}

static value_change random_change(uint64_t *random)
{
    switch (random_below(random, 8)) {
    case 0:
    case 1:
        return (value_change){.kind = VALUES_SCALE, .amount = PICK(random, 4, 16, 128, 1024)};
    case 2:
        return (value_change){.kind = VALUES_SCALE, .amount = PICK(random, 0.1, 1e-3, 1e-6, 1e-12)};
    case 3:
    case 4:
        return (value_change){.kind = VALUES_MEAN,
                              .amount = PICK(random, 1, 2, 4, 16, 128, 1024, -4, -128)};
    case 5:
        return (value_change){.kind = VALUES_ZEROS, .amount = PICK(random, 0.01, 0.5, 0.99, 1)};
    case 6:
        return (value_change){.kind = VALUES_TIES, .amount = PICK(random, 0.25, 1, 4)};
    default:
        return (value_change){.kind = VALUES_OUTLIER, .amount = PICK(random, 32, 256, 16384, -256)};
    }
}

/* A fraction stays one. */
static bool stays_in_domain(const value_change *change, bool is_fraction)
{
    return !is_fraction || change->kind == VALUES_ZEROS ||
           ((change->kind == VALUES_SCALE || change->kind == VALUES_TIES) && change->amount <= 1);
}

void mutate_values(fuzz_input *input, const cJSON *is_fraction, uint64_t *random)
{
    const size_t count = (size_t)cJSON_GetArraySize(is_fraction);
    value_changes *values = &input->values;
    const size_t before = values->count;
    while (count > 0 && values->count == before && before < MAX_VALUE_CHANGES) {
        value_change change = random_change(random);
        const size_t chosen = random_below(random, count);
        const bool several = random_below(random, 3) == 0;
        size_t i = 0;
        for (const cJSON *each = is_fraction->child; each; each = each->next, i++) {
            if ((i != chosen && !(several && random_below(random, 3))) ||
                !stays_in_domain(&change, cJSON_IsTrue(each)) || values->count == MAX_VALUE_CHANGES)
                continue;
            text_copy(change.tensor, sizeof change.tensor, each->string);
            values->items[values->count++] = change;
        }
    }
}
