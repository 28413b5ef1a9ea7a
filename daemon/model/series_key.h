/* series_key.h: the names that tell one series from another. */
#pragma once

#include "base/json.h"

/* Everything is borrowed. A name that a result does not have is NULL. */
typedef struct {
    const char *project, *operator_name, *impl, *device, *timing;
    const char *metric, *unit; /* both NULL for a time in nanoseconds */
    const cJSON *params;
    bool higher_is_better;
    const char *params_json; /* in place of `params`, in a brief result */
} series_key;

typedef enum {
    KEY_PROJECT = 1 << 0,
    KEY_OPERATOR = 1 << 1,
    KEY_IMPL = 1 << 2,
    KEY_PARAMS = 1 << 3,
    KEY_DEVICE = 1 << 4,
    KEY_TIMING = 1 << 5,
    KEY_METRIC = 1 << 6,
    KEY_UNIT = 1 << 7, /* and the direction */
    KEY_CASE = KEY_OPERATOR | KEY_IMPL | KEY_PARAMS,
    /* Equal for the impls that are compared with each other. */
    KEY_SHAPE = KEY_PROJECT | KEY_OPERATOR | KEY_PARAMS | KEY_DEVICE | KEY_TIMING | KEY_METRIC,
} series_key_part;

/* From a result, or any object with a result's names. */
series_key series_key_read(const cJSON *object);

/* The reverse: adds the names that the key has, other than its project. */
void series_key_write(const series_key *key, cJSON *object);

/* A text that is equal for keys that agree in `parts`, for use in a map. The order of the params
 * does not matter. The caller frees it. */
char *series_key_text(const series_key *key, unsigned parts);
