#include "base/error.h"

#include <stdarg.h>
#include <stdlib.h>

#include "base/text.h"

bool error_set(kb_error *err, kb_error_kind kind, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    char *message = text_vformat(format, args);
    va_end(args);
    err->kind = kind;
    text_copy(err->message, sizeof err->message, message);
    free(message);
    return false;
}

bool error_advise(kb_error *err, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    char *advice = text_vformat(format, args);
    va_end(args);
    error_set(err, err->kind, "%s; %s", err->message, advice);
    free(advice);
    return false;
}

bool error_prefix(kb_error *err, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    char *place = text_vformat(format, args);
    va_end(args);
    error_set(err, err->kind, "%s: %s", place, err->message);
    free(place);
    return false;
}
