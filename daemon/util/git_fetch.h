/* git_fetch.h: keeps the bare copy of a repository up to date. */
#pragma once

#include "util/git.h"

/* Makes the copy if need be, and repairs what a killed git left in it. */
bool git_fetch(const git_repo *repo, kb_error *err);

/* Fetches one ref that is no branch or tag, such as refs/pull/7/head. What only such refs have ever
 * held is foreign, until a branch or tag holds it too. */
bool git_fetch_foreign(const git_repo *repo, const char *ref, kb_error *err);
bool git_check_not_foreign(const git_repo *repo, const char *commit, kb_error *err);

/* The branch that a clone would check out, which the caller frees; or NULL. */
char *git_remote_head(const git_repo *repo);
