/* rules.h: which paths a confined command may use. The rule with the longest path decides, and the
 * stricter of two with one path. What no rule covers is writable, as far as its owner allows. */
#pragma once

#include <stddef.h>

#include "base/error.h"

typedef enum { PATH_HIDDEN, PATH_READ_ONLY, PATH_WRITABLE } path_access;

typedef struct {
    char *path; /* absolute, without links */
    path_access access;
    bool is_folder, is_socket;
} path_rule;

/* A path that was given with links in it, and where it leads. */
typedef struct {
    const char *given;
    char *real;
} path_alias;

/* Start from {0}. Each folder comes before what is in it. */
typedef struct {
    path_rule *items;
    size_t count, capacity;
    path_alias *aliases; /* of paths that are not hidden, in the order given */
    size_t alias_count, alias_capacity;
} path_rules;

/* `path` must outlive the rules. */
bool rules_add(path_rules *rules, const char *path, path_access access, kb_error *err);
void rules_remove_sockets(path_rules *rules);

/* The nearest rule for a folder above `path`; or NULL. */
const path_rule *rules_above(const path_rules *rules, const char *path);
path_access rules_access_at(const path_rules *rules, const char *path);

/* The strictest access of `path` and all that is in it. */
path_access rules_access_throughout(const path_rules *rules, const char *path);

bool path_is_inside(const char *path, const char *folder); /* false for the folder itself */
