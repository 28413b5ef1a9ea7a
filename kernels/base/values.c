#include "base/values.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/text.h"

static const char *const kind_names[] = {"scale", "mean", "zeros", "ties", "outlier", "range"};

/* Spaces are refused, because a filter is split at them. */
static bool read_number(const char *text, double *number)
{
    char *end = NULL;
    *number = strtod(text, &end);
    return end != text && !*end && isfinite(*number) && !text[strspn(text, "0123456789+-.eE")];
}

static bool read_amount(char *text, value_change *change, kb_error *err)
{
    if (change->kind == VALUES_RANGE) {
        char *dots = strstr(text, "..");
        if (dots)
            *dots = '\0';
        return (dots && read_number(text, &change->amount) &&
                read_number(dots + 2, &change->high) && change->amount <= change->high) ||
               error_set(err, ERROR_INVALID, "a range is LOW..HIGH, such as 1e-12..1e-6");
    }
    if (!read_number(text, &change->amount))
        return error_set(err, ERROR_INVALID, "\"%s\" is not a number", text);
    if (change->kind == VALUES_ZEROS && (change->amount <= 0 || change->amount > 1))
        return error_set(err, ERROR_INVALID, "the share of zeros must be above 0 and at most 1");
    return change->kind != VALUES_TIES || change->amount > 0 ||
           error_set(err, ERROR_INVALID, "the step must be above 0");
}

static bool read_change(char *rest, value_change *change, kb_error *err)
{
    const char *tensor = strsep(&rest, ":"), *kind = strsep(&rest, "=");
    if (!rest)
        return error_set(err, ERROR_INVALID, "expected INPUT:CHANGE=AMOUNT, such as x:mean=4");
    text_copy(change->tensor, sizeof change->tensor, tensor);
    for (size_t i = 0; i < COUNT_OF(kind_names); i++) {
        change->kind = (value_kind)i;
        if (text_equal(kind, kind_names[i]))
            return read_amount(rest, change, err);
    }
    return error_set(err, ERROR_INVALID,
                     "the change must be scale, mean, zeros, ties, outlier or range");
}

bool values_parse(const char *text, value_changes *changes, kb_error *err)
{
    changes->count = 0;
    char *copy = text && *text ? text_dup(text) : NULL, *rest = copy;
    bool ok = true;
    for (char *part; ok && (part = strsep(&rest, ","));) {
        const int length = (int)strlen(part);
        ok = changes->count < MAX_VALUE_CHANGES
                 ? read_change(part, &changes->items[changes->count++], err) ||
                       error_prefix(err, "\"%.*s\"", length, text + (part - copy))
                 : error_set(err, ERROR_INVALID, "the limit is %d changes", MAX_VALUE_CHANGES);
    }
    free(copy);
    return ok;
}

char *values_text(const value_changes *changes)
{
    text_buffer out = {0};
    for (size_t i = 0; i < changes->count; i++) {
        const value_change *change = &changes->items[i];
        text_appendf(&out, "%s%s:%s=%.15g", i ? "," : "", change->tensor, kind_names[change->kind],
                     change->amount);
        if (change->kind == VALUES_RANGE)
            text_appendf(&out, "..%.15g", change->high);
    }
    return text_take(&out);
}
