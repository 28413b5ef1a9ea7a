#include "runner/outcome.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"

outcome outcome_new(void)
{
    return (outcome){.result = cJSON_CreateObject()};
}

void outcome_move_into(outcome *out, cJSON *reply)
{
    json_set(reply, "result", out->result);
    out->result = NULL;
    if (out->restart || out->retry != RETRY_NONE)
        json_set_bool(reply, "restart", true);
    if (out->retry != RETRY_NONE)
        json_set_string(reply, "retry", out->retry == RETRY_SAME ? "same" : "no_graph");
}

static __attribute__((format(printf, 2, 0))) void set_message(cJSON *object, const char *format,
                                                              va_list args)
{
    char *message = text_vformat(format, args);
    json_set_string(object, "message", message);
    free(message);
}

static __attribute__((format(printf, 4, 0))) void
start_over(outcome *out, const char *status, const char *reason, const char *format, va_list args)
{
    cJSON *result = cJSON_CreateObject();
    json_set_string(result, "status", status);
    json_set_string(result, "reason", reason);
    set_message(result, format, args); /* The arguments may point into the old result. */
    cJSON_Delete(out->result);
    out->result = result;
}

bool outcome_skip(outcome *out, const char *reason, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    start_over(out, "skipped", reason, format, args);
    va_end(args);
    return false;
}

bool outcome_error(outcome *out, const char *reason, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    start_over(out, "error", reason, format, args);
    va_end(args);
    out->restart = true;
    return false;
}

/* As kb_cuda_status() words one, or PyTorch. */
static bool is_cuda_error(const char *message)
{
    return text_starts_with(message, "cudaError") || strstr(message, "Error: CUDA error: ");
}

bool outcome_of_step(outcome *out, const char *step, kb_status status, const kb_call *call)
{
    const char *message = call->message[0] ? call->message : "no reason was given";
    switch (status) {
    case KB_OK:
        return true;
    case KB_UNSUPPORTED:
        return outcome_skip(out, "unsupported", "%s", message);
    case KB_OUT_OF_MEMORY:
        out->retry = RETRY_SAME;
        return outcome_skip(out, "memory", "%s ran out of memory: %s", step, message);
    default:
        return outcome_error(out, is_cuda_error(message) ? "cuda_error" : "exception",
                             "%s failed: %s", step, message);
    }
}

bool outcome_has_reason(const outcome *out, const char *reason)
{
    return text_equal(json_string(out->result, "reason"), reason);
}

void outcome_flag(outcome *out, const char *code, const char *format, ...)
{
    cJSON *flag = json_append(json_array_at(out->result, "flags"), cJSON_CreateObject());
    json_set_string(flag, "code", code);
    va_list args;
    va_start(args, format);
    set_message(flag, format, args);
    va_end(args);
}
