/* guard.h: refuses compiled code that may have come from another commit.
 *
 * startup/build-home gives each commit its own caches under HOME and TMPDIR, but a cache at a fixed
 * path, such as /tmp/k.cubin, stays shared. So build-home also preloads this library into every
 * process of a build, runner or script, where it sees each file that is created, read or loaded.
 * The calls go ahead unchanged. A refusal is a line in a file, which then fails the build or case.
 *
 *   KBENCH_BUILD     the commit's checkout
 *   KBENCH_WRITERS   the project's folder of records, see writers.h
 *   KBENCH_READS     a file that lists what this command has read in its checkout
 *   KBENCH_REFUSALS  the file for this command's refusals
 *
 * It runs inside other people's programs, so it needs only libc. */
#pragma once

#include <stdbool.h>

#define GUARD_EXPORT __attribute__((visibility("default")))

/* Each keeps errno. guard_opened() ignores a negative `fd`. */
void guard_opened(int fd, const char *path, int flags);
void guard_loading(const char *name); /* as given to dlopen() */
void guard_check_loaded(void);        /* the program, and its libraries however they were found */

/* Around a rename() or link(). If guard_moving() finds the old name in the commit's own folders,
 * guard_moved() must be given the new one. */
bool guard_moving(int folder, const char *name);
void guard_moved(int folder, const char *name);

/* For the runner: the command's first refusal, or NULL. It lasts until the next call. */
GUARD_EXPORT const char *kb_cache_guard_refusal(void);
