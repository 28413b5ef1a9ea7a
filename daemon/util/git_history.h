/* git_history.h: questions about a repository's refs, commits and files. It writes nothing. */
#pragma once

#include "util/git.h"

typedef struct {
    git_hash id;
    int64_t time_ms; /* the committer's; 0 if that is over a day ahead */
    /* Its place in history: the latest time among itself and its first parents, so that a wrong
     * clock cannot put a commit before its parent; and how many commits that line has. */
    int64_t history_time_ms, depth;
    char subject[256], author[128];
} git_commit;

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

bool git_has_path(const git_repo *repo, const char *commit, const char *path, bool *found,
                  kb_error *err);

/* Whether `commit` or one of its ancestors has had the path. False also if git fails. */
bool git_ever_had_path(const git_repo *repo, const char *commit, const char *path);

/* A file's bytes, which the caller frees; or NULL. */
char *git_read_file(const git_repo *repo, const char *commit, const char *path, size_t *length,
                    kb_error *err);
