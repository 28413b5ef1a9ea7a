/* request_fields.h: the fields of a request for a run, as rows for a table of jsonc_field.
 * POST runs and schedules have them all. A followed branch has those that say what to measure. */
#pragma once

#include "util/jsonc.h"

/* clang-format off */
#define REQUEST_WORK_FIELDS                                                                        \
    {"suite", JSONC_STRING, true},                                                              \
    {"device", JSONC_STRING | JSONC_STRINGS, false},                                         \
    {"filter", JSONC_STRING, false},                                                            \
    {"priority", JSONC_INTEGER, false},                                                         \
    {"retune", JSONC_BOOL, false}

#define REQUEST_FIELDS                                                                             \
    REQUEST_WORK_FIELDS,                                                                           \
    {"project", JSONC_STRING, false},                                                           \
    {"commit", JSONC_STRING, false},                                                            \
    {"branch", JSONC_STRING, false},                                                            \
    {"base", JSONC_STRING, false},                                                              \
    {"merge_base", JSONC_BOOL, false},                                                          \
    {"ignore_paths", JSONC_BOOL, false}
/* clang-format on */
