/* run_request.h: a request for a run: the body of POST runs, a schedule or a followed branch. */
#pragma once

#include "base/json.h"

#define BUILTIN_PROJECT "builtin"

/* Pointers are borrowed from `detail`, and are NULL where the request lacks the field. */
typedef struct {
    const char *project, *suite, *filter;
    const char *commit, *branch, *base; /* as written, so each may be any git ref */
    const cJSON *device;                /* a string or an array of strings */
    bool has_priority;
    int64_t priority;
    bool retune, merge_base, ignore_paths;
    bool builtin;        /* it names no git project */
    bool paired;         /* it has `base` or `merge_base` */
    const cJSON *detail; /* the whole request, as it is stored */
} run_request;

/* Checks nothing: see run_request_check() in queue/request.h. Accepts NULL. */
run_request run_request_read(const cJSON *json);
