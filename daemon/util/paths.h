/* paths.h: the installation's other parts, found beside the executable or one folder up.
 * The caller frees each path, which is returned even where nothing is there. */
#pragma once

char *paths_lib(const char *name);   /* lib/kbenchd/NAME */
char *paths_share(const char *name); /* share/kbenchd/NAME, such as "suites" */
