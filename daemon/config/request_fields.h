/* request_fields.h: the fields of a request for a run, as rows for a table of document_field.
 * POST runs and schedules have them all. A followed branch has those that say what to measure. */
#pragma once

#include "util/jsonc.h"

/* clang-format off */
#define REQUEST_WORK_FIELDS                                                                        \
    {"suite", DOCUMENT_STRING, true},                                                              \
    {"device", DOCUMENT_STRING | DOCUMENT_STRINGS, false},                                         \
    {"filter", DOCUMENT_STRING, false},                                                            \
    {"priority", DOCUMENT_INTEGER, false},                                                         \
    {"retune", DOCUMENT_BOOL, false}

#define REQUEST_FIELDS                                                                             \
    REQUEST_WORK_FIELDS,                                                                           \
    {"project", DOCUMENT_STRING, false},                                                           \
    {"commit", DOCUMENT_STRING, false},                                                            \
    {"branch", DOCUMENT_STRING, false},                                                            \
    {"base", DOCUMENT_STRING, false},                                                              \
    {"merge_base", DOCUMENT_BOOL, false},                                                          \
    {"ignore_paths", DOCUMENT_BOOL, false}
/* clang-format on */
