/* git_work_tree.h: the two sides of a gate of a user's work tree: its snapshot (git_snapshot.h),
 * and the commit to compare that with. */
#pragma once

#include "util/digest.h"
#include "util/git.h"

typedef struct {
    const char *folder;         /* the top of the work tree */
    const char *copy;           /* absolute; it is made, and must not exist */
    const char *base;           /* any revision; NULL for where HEAD left the default branch */
    bool merge_base;            /* where HEAD left `base` */
    bool pushed_only;           /* the default branch is the remote's, if the clone knows that */
    const char *default_branch; /* NULL to find it */
} work_tree_request;

typedef struct {
    /* All that git does not ignore, in submodules too: HEAD, or else a child of it. The same files
     * on the same HEAD give the same hash. */
    git_hash head;
    git_hash base;
    bool base_is_parent; /* of HEAD, since that is merged and no tracked file differs from it */
    char branch[256];    /* empty on a detached HEAD */
    char default_branch[256]; /* the one branch of the copy */
    char changes[128];        /* such as "1 file changed, 2 insertions(+)"; empty for none */
    hex_text repositories;    /* a digest of which submodules are there */
} work_tree_pair;

/* Describes a user's own work tree as an import expects it: `commit` (with "-dirty" after it where
 * files differ from it), `commit_time`, `branch` and `run_details`. Outside git it sets nothing. */
void git_work_tree_describe(const char *folder, cJSON *origin);

/* The paths of the files that git neither tracks nor ignores. The caller frees the list. */
strv git_work_tree_untracked(const char *folder);

/* Where the base is absent, the error says what to fetch. */
bool git_work_tree_pair(const work_tree_request *request, work_tree_pair *pair, kb_error *err);

/* From the base to the head, for `git apply`. The caller frees it; NULL is failure. */
char *git_work_tree_diff(const char *copy, const work_tree_pair *pair, size_t *length,
                         kb_error *err);
