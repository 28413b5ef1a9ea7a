/* error.h: the one error type. The code that finds a fault words it for the user; callers pass it
 * up, and only the edge turns its kind into an HTTP status or an exit code. */
#pragma once

#include <stdbool.h>

typedef enum {
    ERROR_NONE,
    ERROR_INVALID,      /* the caller's input is wrong */
    ERROR_NOT_FOUND,    /* it names something that does not exist */
    ERROR_UNAUTHORIZED, /* no token, or not a known one */
    ERROR_FORBIDDEN,    /* known, but not allowed to */
    ERROR_CONFLICT,     /* right in itself, but not in the present state */
    ERROR_TOO_LARGE,    /* past a stated limit */
    ERROR_UNAVAILABLE,  /* may work later: a full disk or queue, a service that is down */
    ERROR_INTERNAL,
} kb_error_kind;

typedef struct {
    kb_error_kind kind;
    char message[1024];
} kb_error;

/* All return false, so that a failing function can end with `return error_set(...)`. */
bool error_set(kb_error *err, kb_error_kind kind, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Adds what the user can do about it, where only a caller knows that. */
bool error_advise(kb_error *err, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Puts "PLACE: " before the message. */
bool error_prefix(kb_error *err, const char *format, ...) __attribute__((format(printf, 2, 3)));
