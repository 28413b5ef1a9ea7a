/* paths.h: the installation's other parts, found beside the executable or one folder up.
 * The caller frees each path, which is returned even where nothing is there. */
#pragma once

#include "base/error.h"

char *paths_lib(const char *name);   /* lib/kbenchd/NAME */
char *paths_share(const char *name); /* share/kbenchd/NAME, such as "suites" */

const char *paths_temporary(void); /* TMPDIR, else /tmp; borrowed */

bool paths_make_folder(const char *folder, kb_error *err); /* and those above it */

/* Whether it is relative, not empty, and has no ".." among its parts. */
bool paths_stays_inside(const char *path);

const char *paths_name(const char *path); /* what follows its last slash, or all of it */
char *paths_stem(const char *path);       /* the file's name without its extension */
