/* stray.h: compiled code that no commit is known to have written. It is either installed, or was
 * left in a cache by a run outside kbenchd. */
#pragma once

#include <stdbool.h>
#include <sys/stat.h>

bool stray_is_installed(const char *path);

/* Whether its place shows that it is in a cache, or it names the sources in `checkout` as its own.
 * `path` is the real path of `fd`. */
bool stray_is_cached(int fd, const char *path, const struct statx *file, const char *checkout);
