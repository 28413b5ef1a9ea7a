/* git_snapshot.h: a user's work tree as a commit. Nothing is written to the user's repository: new
 * objects go to a bare copy that borrows the rest from it. */
#pragma once

#include "util/digest.h"
#include "util/git.h"

bool git_is_work_tree(const char *folder); /* whether it is the top of one */

/* Also sees edits of files that are marked assume-unchanged or skip-worktree. True if git fails. */
bool git_tracked_files_differ(const git_repo *own);

/* Makes `copy`, and commits there all that git does not ignore, in submodules too. `*commit` must
 * be HEAD, and stays so if no file differs from it. */
bool git_snapshot_take(const char *folder, const char *copy, git_hash *commit, kb_error *err);

/* Variables with which git, in the user's repository, writes only to the copy. */
strv git_snapshot_redirect(const char *copy);

/* A digest of which repositories the copy borrows from. */
bool git_snapshot_digest_lenders(const char *copy, hex_text *digest, kb_error *err);

/* git_checkout() for such a copy. Submodules come from the work tree's, with no download. */
bool git_snapshot_checkout(const git_repo *repo, const char *commit, const char *folder,
                           kb_error *err);
