/* harness.h: a commit from before kbench.json takes that file from another commit, with the suites
 * and the `harness` paths. It takes only files that it lacks, so its own code is never replaced. */
#pragma once

#include "exec/project/manifest.h"
#include "util/git.h"

/* Sets `lender` to the first of `candidates` that has a kbench.json. It is left empty if `commit`
 * has its own, or none of them has one. */
bool harness_find_lender(const git_repo *repo, const char *commit, const char *const *candidates,
                         git_hash *lender, kb_error *err);

/* Adds the files to `work_tree`, a fresh checkout. They stay untracked there. */
bool harness_take(const git_repo *work_tree, const char *lender, kb_error *err);

/* A line for a shell that does the same in a user's clone, where `m` is the lender's kbench.json.
 * The caller frees it. */
char *harness_command(const manifest *m, const char *lender);
