#include "gate/touched.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "exec/project/checkout.h"
#include "util/git_history.h"
#include "util/strmap.h"

struct touched_files {
    cJSON *changed, *present;
    strmap answers; /* by pattern */
};

/* A star matches slashes too, so two stars and their slash are one star. */
static char *simplified(const char *pattern)
{
    text_buffer out = {0};
    for (const char *at = pattern + (text_starts_with(pattern, "./") ? 2 : 0); *at; at++) {
        if (*at != '/' || at[1])
            text_append(&out, at, 1);
        if (text_starts_with(at, "**/"))
            at += 2;
    }
    return text_take(&out);
}

static bool matches_any(const char *pattern, const cJSON *paths)
{
    const cJSON *path;
    cJSON_ArrayForEach (path, paths) {
        const char *name = path->valuestring;
        const bool in_submodule = text_starts_with(pattern, name) && pattern[strlen(name)] == '/';
        if (in_submodule || fnmatch(pattern, name, FNM_LEADING_DIR) == 0)
            return true;
    }
    return false;
}

touched_files *touched_new(const git_repo *repo, const char *base, const char *head)
{
    touched_files *touched = alloc_zeroed(1, sizeof *touched);
    touched->changed = git_changed_paths(repo, base, head, &(kb_error){0});
    touched->present = git_paths(repo, head, &(kb_error){0});
    if (touched->changed && touched->present && !matches_any(MANIFEST_NAME, touched->changed))
        return touched;
    touched_free(touched);
    return NULL;
}

void touched_free(touched_files *touched)
{
    if (!touched)
        return;
    cJSON_Delete(touched->changed);
    cJSON_Delete(touched->present);
    strmap_free(&touched->answers);
    free(touched);
}

bool touched_any(touched_files *touched, const cJSON *patterns)
{
    const cJSON *given;
    cJSON_ArrayForEach (given, patterns) {
        size_t answer = strmap_get(&touched->answers, given->valuestring);
        if (answer == STRMAP_NONE) {
            char *pattern = simplified(given->valuestring);
            answer =
                matches_any(pattern, touched->changed) || !matches_any(pattern, touched->present);
            strmap_put(&touched->answers, text_dup(given->valuestring), answer);
            free(pattern);
        }
        if (answer)
            return true;
    }
    return false;
}
