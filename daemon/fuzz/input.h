/* input.h: one input of a search: a case of the suite, with other params and values. */
#pragma once

#include "base/json.h"
#include "base/values.h"

/* Release one with fuzz_input_free(), which accepts {0}. */
typedef struct {
    const cJSON *base; /* the suite's case, which gives the settings; borrowed */
    cJSON *params;     /* without `values` */
    value_changes values;
    uint32_t seed;
} fuzz_input;

fuzz_input fuzz_input_of(const cJSON *base, const cJSON *op, uint32_t seed);
fuzz_input fuzz_input_copy(const fuzz_input *input);
void fuzz_input_free(fuzz_input *input);

/* As a case (suite/case.h), and as an entry of a suite's `benchmarks`. The caller frees each. */
cJSON *fuzz_input_case(const fuzz_input *input);
cJSON *fuzz_input_row(const fuzz_input *input, const cJSON *op, const char *device_kind);

/* The params of an operator that are numbers or lists of them. Names are borrowed from it. */
typedef enum { NUMBER_INT, NUMBER_LIST, NUMBER_FLOAT } number_type;

typedef struct {
    const char *name;
    number_type type;
    double min, max; /* infinite where it has no limit */
} number_param;

typedef struct {
    number_param items[32];
    size_t count;
} number_params;

number_params number_params_of(const cJSON *op);

/* The smallest value to try for an integer param. A param without a minimum is treated as a
 * size. */
double number_param_floor(const number_param *param, double current);

/* Multiplies an integer param, or each entry of a list, within its limits, rounding toward the
 * floor. Returns whether that changed it. */
bool fuzz_input_scale(fuzz_input *input, const number_param *param, double factor);
