/* values.h: the param `values`, which every operator takes. It alters the inputs that the runner
 * has generated, before the operator's own `draw`: "v:mean=1,k:scale=16". See
 * docs/reference/suites.md. */
#pragma once

#include <stddef.h>

#include "base/error.h"

#define VALUES_PARAM "values"

enum { MAX_VALUE_CHANGES = 32 };

typedef enum {
    VALUES_SCALE,
    VALUES_MEAN,
    VALUES_ZEROS,
    VALUES_TIES,
    VALUES_OUTLIER,
    VALUES_RANGE,
    VALUES_PERTURB, /* the runner's own, which a suite cannot name */
} value_kind;

typedef struct {
    char tensor[128];
    value_kind kind;
    double amount;
    double high; /* of a range, which starts at `amount` */
} value_change;

typedef struct {
    value_change items[MAX_VALUE_CHANGES];
    size_t count;
} value_changes;

bool values_parse(const char *text, value_changes *changes, kb_error *err); /* NULL has none */
char *values_text(const value_changes *changes); /* the caller frees it */
