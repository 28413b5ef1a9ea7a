/* code.h: the project code that a runner loads, and how the runner is started.
 * Any field may be left zero. Lists end with NULL. All of it is borrowed from whoever fills it. */
#pragma once

#include <stdbool.h>

#include "util/confinement.h"

typedef struct {
    const char *const *plugins; /* `.so` and `.py` files, absolute or within `directory` */
    const char *python; /* the interpreter for `.py` files and peers; else see runner_python() */
    const char *const *env;      /* "NAME=value", added to the runner's environment */
    const char *const *launcher; /* an argv prefix, which goes after the device's own */
    const char *directory;       /* the checkout, and the runner's working folder; else ours */
    const char *writers_folder;  /* see checkout.h */
    const char *python_path;     /* folders within `directory`, separated by ":"; else ".:src" */
    const char *user;            /* the account that it runs as; else ours */
    const confinement *confinement;

    /* Where Triton and Inductor keep what they compiled and tuned: an absolute path, one for each
     * project and device model, which the runner creates. Else they use their own defaults. */
    const char *cache_directory;
} runner_code;
