/* patch.h: the folder in which a run of `gate --patch` keeps its head (builds.h). The head has its
 * own repository, so no other run can name its commit. */
#pragma once

#include "exec/project/builds.h"

/* Makes the folder afresh, and in it a commit of `base` with the diff applied. `home` is from
 * project_home_for_patch(`shared`). */
bool patch_prepare(const project_home *home, const project_home *shared, const char *base,
                   const char *diff, const char *author, const child_watch *watch, git_hash *commit,
                   kb_error *err);

/* Gives the head a copy of what the base has compiled and tuned, so that kernels that the patch
 * leaves alone keep their tuning. A failure is only logged. */
void patch_copy_cache(const checkout *head, const char *from, const char *to,
                      const child_watch *watch);

/* Removes the folder of each run that has ended. */
void patches_trim(const project_home *shared, bool (*has_ended)(void *context, int64_t run),
                  void *context);
