/* settings.h: the keys that a benchmark and its rules both have. Private to this folder. */
#pragma once

#include "util/jsonc.h"

/* Rows for a table of document_field. */
/* clang-format off */
#define SETTINGS_FIELDS                                                                            \
    {"baseline", DOCUMENT_STRING, false},                                                          \
    {"graph", DOCUMENT_BOOL, false},                                                               \
    {"cache", DOCUMENT_STRING, false},                                                             \
    {"timeout_s", DOCUMENT_NUMBER, false},                                                         \
    {"prepare_timeout_s", DOCUMENT_NUMBER, false},                                                 \
    {"sample_time_s", DOCUMENT_NUMBER, false},                                                     \
    {"repeats", DOCUMENT_INTEGER, false},                                                          \
    {"min_free_memory", DOCUMENT_STRING | DOCUMENT_INTEGER, false},                                \
    {"min_change", DOCUMENT_STRING | DOCUMENT_NUMBER, false},                                      \
    {"tolerance", DOCUMENT_OBJECT, false}
/* clang-format on */

/* Checks the values of `node`, a benchmark or rule whose keys have their right types. */
bool settings_check(const document *doc, const cJSON *node, const cJSON *op, kb_error *err);

void settings_apply_defaults(cJSON *bench_case);
void settings_apply(cJSON *bench_case, const cJSON *node);
