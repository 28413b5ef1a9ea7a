#include "supervisor/rules.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/text.h"

bool path_is_inside(const char *path, const char *folder)
{
    const size_t length = text_equal(folder, "/") ? 0 : strlen(folder);
    return strncmp(path, folder, length) == 0 && path[length] == '/' && path[length + 1];
}

/* A path that does not exist needs no rule. */
bool rules_add(path_rules *rules, const char *path, path_access access, kb_error *err)
{
    char *real = realpath(path, NULL);
    struct stat status;
    if (!real || stat(real, &status) != 0) {
        const int cause = errno;
        free(real);
        return cause == ENOENT || cause == ENOTDIR ||
               error_set(err, ERROR_UNAVAILABLE, "%s: %s", path, strerror(cause));
    }
    if (access != PATH_HIDDEN && !text_equal(path, real)) {
        rules->aliases = alloc_grow(rules->aliases, rules->alias_count, &rules->alias_capacity,
                                    sizeof(path_alias));
        rules->aliases[rules->alias_count++] = (path_alias){path, text_dup(real)};
    }
    size_t at = 0;
    while (at < rules->count && strcmp(rules->items[at].path, real) < 0)
        at++;
    if (at < rules->count && text_equal(rules->items[at].path, real)) {
        if (access < rules->items[at].access)
            rules->items[at].access = access;
        free(real);
        return true;
    }
    rules->items = alloc_grow(rules->items, rules->count, &rules->capacity, sizeof(path_rule));
    memmove(&rules->items[at + 1], &rules->items[at], (rules->count++ - at) * sizeof(path_rule));
    rules->items[at] = (path_rule){real, access, S_ISDIR(status.st_mode), S_ISSOCK(status.st_mode)};
    return true;
}

void rules_remove_sockets(path_rules *rules)
{
    size_t kept = 0;
    for (size_t i = 0; i < rules->count; i++) {
        if (rules->items[i].is_socket)
            free(rules->items[i].path);
        else
            rules->items[kept++] = rules->items[i];
    }
    rules->count = kept;
}

const path_rule *rules_above(const path_rules *rules, const char *path)
{
    for (size_t i = rules->count; i-- > 0;) {
        if (path_is_inside(path, rules->items[i].path))
            return &rules->items[i];
    }
    return NULL;
}

path_access rules_access_at(const path_rules *rules, const char *path)
{
    for (size_t i = 0; i < rules->count; i++) {
        if (text_equal(rules->items[i].path, path))
            return rules->items[i].access;
    }
    const path_rule *above = rules_above(rules, path);
    return above ? above->access : PATH_WRITABLE;
}

path_access rules_access_throughout(const path_rules *rules, const char *path)
{
    path_access strictest = rules_access_at(rules, path);
    for (size_t i = 0; i < rules->count; i++) {
        if (rules->items[i].access < strictest && path_is_inside(rules->items[i].path, path))
            strictest = rules->items[i].access;
    }
    return strictest;
}
