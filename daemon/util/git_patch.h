/* git_patch.h: a diff from anyone, as a commit. */
#pragma once

#include "util/git.h"

/* Makes `repo` as a bare copy that borrows from the repository in `lender`, and commits the diff
 * on `base` there. The same arguments give the same commit. A diff is refused if it would make git
 * fetch from somewhere else, which git does with the service's credentials, or if the files
 * together would grow by more than `max_growth_bytes`. */
bool git_patch_commit(const git_repo *repo, const char *lender, const char *base, const char *diff,
                      size_t max_growth_bytes, const char *author, git_hash *commit, kb_error *err);
