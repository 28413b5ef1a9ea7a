/* names.h: what to say about a name that is not known. */
#pragma once

#include "base/error.h"
#include "base/text.h"

/* Start from {.wanted = name}, offer every known name, then call name_search_fail(). */
typedef struct {
    const char *wanted;
    char nearest[128], known[400];
    size_t distance, count;
} name_search;

void name_search_offer(name_search *search, const char *known);

/* Sets `unknown WHAT "x"; did you mean "y"?`, or lists the names where none is near. */
bool name_search_fail(const name_search *search, const char *what, kb_error_kind kind,
                      kb_error *err);

/* 1 to 63 letters, digits, '_', '-' and '.', starting with a letter or digit: safe in a path,
 * a URL and a command line. */
bool name_check(const char *name, kb_error *err);

char *name_make_valid(const char *text); /* a name close to it, which the caller frees */
