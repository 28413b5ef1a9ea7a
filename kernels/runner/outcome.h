/* outcome.h: a result in the making, and what it means for this process. */
#pragma once

#include "base/json.h"
#include "kbench.h"

typedef enum { RETRY_NONE, RETRY_SAME, RETRY_NO_GRAPH } retry_kind;

typedef struct {
    cJSON *result;
    bool restart; /* this process must take no other case */
    retry_kind retry;
} outcome;

outcome outcome_new(void);
void outcome_move_into(outcome *out, cJSON *reply); /* ends the outcome */

/* Each replaces whatever was measured so far, and returns false. */
bool outcome_skip(outcome *out, const char *reason, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
bool outcome_error(outcome *out, const char *reason, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* True for KB_OK; otherwise the skip or error that a plug-in's `step` asked for. */
bool outcome_of_step(outcome *out, const char *step, kb_status status, const kb_call *call);

bool outcome_has_reason(const outcome *out, const char *reason);

void outcome_flag(outcome *out, const char *code, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
