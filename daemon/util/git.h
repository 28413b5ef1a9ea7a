/* git.h: a project's repository, through a bare copy of its branches and tags that only the
 * service writes. Every call runs the `git` program as the service's own user. Threads may work on
 * one copy at once, each with its own git_repo, but only one of them may fetch.
 * A `commit` argument is a full hash that one of these functions gave. */
#pragma once

#include "base/json.h"
#include "util/child_run.h"
#include "util/strv.h"

typedef struct {
    const char *folder; /* of the copy, absolute; or any work tree, for the functions that read */
    const char *url;    /* as configured */
    child_watch watch;  /* its log gets what git says while fetching and checking out */
    int stall_s;        /* a fetch that receives nothing for so long fails; 0 for GIT_STALL_S */
    const char *const *env; /* more variables for git; may be NULL */
    int max_memory_mib;     /* that git may allocate; 0 for no limit */
} git_repo;

enum { GIT_STALL_S = 60 };

typedef struct {
    char text[65];
} git_hash;

typedef struct {
    git_hash id;
    int64_t time_ms; /* the committer's; 0 if that is over a day ahead */
    /* Its place in history: the latest time among itself and its first parents, so that a wrong
     * clock cannot put a commit before its parent; and how many commits that line has. */
    int64_t history_time_ms, depth;
    char subject[256], author[128];
} git_commit;

/* Any command, for the other git_*.c. Gives what it printed, which the caller frees; or NULL.
 * `length` may be NULL. */
char *git_run(const git_repo *repo, const char *const *arguments, size_t *length, kb_error *err);

bool git_act(const git_repo *repo, const char *const *arguments, kb_error *err);
/* Gives the first line that it printed, and leaves `line` alone on failure. */
bool git_ask_line(const git_repo *repo, const char *const *arguments, char *line, size_t capacity,
                  kb_error *err);

#define GIT_SUBMODULE_MODE "160000"

/* Adds the variables that give a new commit its author, committer and date. */
void git_add_identity(strv *env, const char *name, const char *date);

/* Whether the text can name a branch, tag or commit. Expressions such as main~3 cannot. */
bool git_is_plain_ref(const char *ref);
bool git_is_whole_hash(const char *ref);

/* Makes the copy if need be, and repairs what a killed git left in it. */
bool git_fetch(const git_repo *repo, kb_error *err);

/* Fetches one ref that is no branch or tag, such as refs/pull/7/head. What only such refs have ever
 * held is foreign, until a branch or tag holds it too. */
bool git_fetch_foreign(const git_repo *repo, const char *ref, kb_error *err);
bool git_check_not_foreign(const git_repo *repo, const char *commit, kb_error *err);

/* An object from each branch's name to its commit, which the caller frees; or NULL. */
cJSON *git_branches(const git_repo *repo, kb_error *err);

typedef struct {
    char *name;
    git_hash commit;
    int64_t time_ms; /* the committer's */
    bool is_tag, is_merged;
} git_ref;

typedef struct {
    git_ref *items;
    size_t count, capacity;
} git_ref_list;

/* Fills an empty list with the branches, and the tags of commits. Free it even on failure. */
bool git_refs_read(const git_repo *repo, git_ref_list *refs, kb_error *err);
void git_refs_free(git_ref_list *refs);

/* Sets `is_merged` on the tags whose commits `tip` holds. */
bool git_refs_mark_merged(const git_repo *repo, git_ref_list *refs, const char *tip, kb_error *err);

/* The branch that a clone would check out, which the caller frees; or NULL. */
char *git_remote_head(const git_repo *repo);

const char *git_branch_name(const char *ref); /* `ref` without "heads/" or "refs/heads/" */

/* `ref` is a tag, a branch or 4 or more digits of a hash, tried in that order, and may come from
 * anyone. A name may start with "tags/" or "heads/", and that with "refs/". A whole hash is never a
 * name. ERROR_NOT_FOUND where it is none of them. */
bool git_resolve(const git_repo *repo, const char *ref, git_hash *found, kb_error *err);

bool git_describe(const git_repo *repo, const char *commit, git_commit *described, kb_error *err);

/* Also true for the commit itself. */
bool git_is_ancestor(const git_repo *repo, const char *commit, const char *of_commit);

bool git_merge_base(const git_repo *repo, const char *commit, const char *other_commit,
                    git_hash *found, kb_error *err);

bool git_first_parent(const git_repo *repo, const char *commit, git_hash *found, kb_error *err);

/* Each gives an array of strings, which the caller frees; or NULL. */

/* Along the first parents of `up_to`, which is included, those that `after` lacks; oldest first. */
cJSON *git_commits_between(const git_repo *repo, const char *after, const char *up_to,
                           kb_error *err);
/* Up to `count` commits along the first parents of `tip`, newest first. */
cJSON *git_last_commits(const git_repo *repo, const char *tip, int count, kb_error *err);
/* Where a branch has moved to `tip` from the commits in the array `former_tips`: the commits that
 * it has lost, and those that it has gained. Former tips that the copy lacks are ignored. */
cJSON *git_commits_lost(const git_repo *repo, const cJSON *former_tips, const char *tip,
                        kb_error *err);
cJSON *git_commits_gained(const git_repo *repo, const cJSON *former_tips, const char *tip,
                          kb_error *err);
/* Files and submodules that differ; a renamed one under both its names. */
cJSON *git_changed_paths(const git_repo *repo, const char *commit, const char *other_commit,
                         kb_error *err);
cJSON *git_paths(const git_repo *repo, const char *commit, kb_error *err); /* all of those */
cJSON *git_work_tree_paths(const git_repo *repo,
                           kb_error *err); /* those that git does not ignore */
cJSON *git_branches_containing(const git_repo *repo, const char *commit, kb_error *err);

/* Makes `folder`, which must not exist, with the commit's files and submodules. */
bool git_checkout(const git_repo *repo, const char *commit, const char *folder, kb_error *err);

bool git_has_path(const git_repo *repo, const char *commit, const char *path, bool *found,
                  kb_error *err);

/* Whether `commit` or one of its ancestors has had the path. False also if git fails. */
bool git_ever_had_path(const git_repo *repo, const char *commit, const char *path);

/* A file's bytes, which the caller frees; or NULL. */
char *git_read_file(const git_repo *repo, const char *commit, const char *path, size_t *length,
                    kb_error *err);

/* Both are for a work tree, and take git's pathspecs. The first fails if one of them matches
 * nothing in HEAD or `commit`. The second writes the matching files of `commit` that HEAD lacks. */
bool git_check_paths(const git_repo *repo, const char *commit, const char *const *paths,
                     kb_error *err);
bool git_add_missing(const git_repo *repo, const char *commit, const char *const *paths,
                     kb_error *err);

/* Stands for the branch of a commit that is on none, so that it stays out of the default branch. */
#define GIT_NO_BRANCH "(no branch)"
