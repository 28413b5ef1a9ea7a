/* github_api.h: calls to GitHub's REST API, as a project's `github` settings say. */
#pragma once

#include "notify/destination.h"

typedef struct {
    long status;     /* 0 where no reply came */
    cJSON *body;     /* the caller frees it; NULL after a failure */
    int64_t time_ms; /* by GitHub's clock, rounded down to a second */
} github_reply;

/* A `path` that starts with a slash is under the API's root, and any other under the repository.
 * Each takes `path`, and `body` unless that is NULL. */
bool github_call(destination *to, const char *method, char *path, cJSON *body, github_reply *reply,
                 send_error *failure);

/* Every page of a list as one array, of whose items only the named members are kept; "a.b" names
 * one inside another, and is kept under that key. The time is that of the last page. */
bool github_list(destination *to, char *path, const char *const *members, github_reply *reply,
                 send_error *failure);
