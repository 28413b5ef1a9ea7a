/* settings.h: the keys that a benchmark and its rules both have. Private to this folder. */
#pragma once

#include "util/jsonc.h"

/* Rows for a table of jsonc_field. The first set also applies to the calls of a `script`. */
/* clang-format off */
#define CALL_SETTINGS_FIELDS                                                                       \
    {"baseline", JSONC_STRING, false},                                                             \
    {"graph", JSONC_BOOL, false},                                                                  \
    {"cache", JSONC_STRING, false},                                                                \
    {"pace", JSONC_STRING, false},                                                                 \
    {"sample_time_s", JSONC_NUMBER, false},                                                        \
    {"min_free_memory", JSONC_STRING | JSONC_INTEGER, false},                                      \
    {"min_change", JSONC_STRING | JSONC_NUMBER, false}
#define SETTINGS_FIELDS                                                                            \
    CALL_SETTINGS_FIELDS,                                                                          \
    {"timeout_s", JSONC_NUMBER, false},                                                            \
    {"prepare_timeout_s", JSONC_NUMBER, false},                                                    \
    {"repeats", JSONC_INTEGER, false},                                                             \
    {"counters", JSONC_BOOL, false},                                                               \
    {"tolerance", JSONC_OBJECT, false}
/* clang-format on */

/* Checks the values of `node`, a benchmark or rule whose keys have their right types. */
bool settings_check(const jsonc *doc, const cJSON *node, const cJSON *op, kb_error *err);

void settings_apply_defaults(cJSON *definition);
void settings_apply(cJSON *definition, const cJSON *node);
