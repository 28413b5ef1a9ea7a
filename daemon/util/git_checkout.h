/* git_checkout.h: a commit's files in a folder of their own. */
#pragma once

#include "util/git.h"

/* Makes `folder`, which must not exist, with the commit's files and submodules. */
bool git_checkout(const git_repo *repo, const char *commit, const char *folder, kb_error *err);

/* Both are for a work tree, and take git's pathspecs. The first fails if one of them matches
 * nothing in HEAD or `commit`. The second writes the matching files of `commit` that HEAD lacks. */
bool git_check_paths(const git_repo *repo, const char *commit, const char *const *paths,
                     kb_error *err);
bool git_add_missing(const git_repo *repo, const char *commit, const char *const *paths,
                     kb_error *err);
