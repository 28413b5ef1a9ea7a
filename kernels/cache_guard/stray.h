/* stray.h: tells a tool or a dependency that is installed from a project's own compiled code, by
 * its place and its symbols. */
#pragma once

#include <stdbool.h>
#include <sys/stat.h>

bool stray_is_installed(const char *path);

/* Each takes a real path. */
bool stray_is_in_cache_folder(const char *path, const struct statx *file);
bool stray_is_python_tool(const char *path); /* such as the ninja that pip puts in a venv's bin */

/* Whether the file names the sources in `checkout` as its own. With `or_is_copy`, a stripped file
 * also counts if the checkout has one of the same name. */
bool stray_has_sources_in(int fd, const char *path, const char *checkout, bool or_is_copy);
