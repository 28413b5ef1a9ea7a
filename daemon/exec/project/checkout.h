/* checkout.h: a folder of a project's files, and what its kbench.json says of them. It is a build
 * that the service keeps, or a user's own work tree. It never changes, so threads may share one. */
#pragma once

#include "config/projects.h"
#include "device/remote.h"
#include "exec/project/manifest.h"
#include "exec/runner/code.h"
#include "util/child_run.h"

/* In the project's cache, which its code may write to, and which outlasts its builds. */
#define WRITERS_FOLDER "_writers"

typedef struct checkout {
    const config_project *project; /* borrowed */
    char *folder;                  /* where builds and scripts run; absolute */
    char *suites_folder;
    manifest *manifest; /* NULL for the built-in operators */
    strv plugins;
    confinement *confinement; /* the project's, with `folder` writable; or NULL */
    char *writers_folder;     /* the records of kernels/cache_guard; NULL for a user's work tree */
    bool is_unbuilt;          /* only checked out, to be built on an SSH host */
    remote *ssh_host;         /* where its files are (ssh_build.h); NULL for this machine */
    const struct checkout *sources; /* the checkout that was sent there */
} checkout;

checkout *checkout_open(const config_project *project, const char *folder, kb_error *err);

/* The built-in operators, which have no kbench.json and nothing to build. */
checkout *checkout_builtin(const config_project *project, const char *folder,
                           const char *suites_folder);
void checkout_free(checkout *co); /* accepts NULL */

/* The nearest folder at or above `start` that has a kbench.json, which the caller frees; or NULL.
 */
char *checkout_find(const char *start);

/* Adds the variables of every build and script: the project's `env`, a PATH that starts with the
 * folder of its `python`, and its `python_path`. `far` is where that runs, or NULL for here. */
void checkout_add_env(const checkout *co, const remote *far, strv *env);

runner_code checkout_code(const checkout *co); /* borrows from it */
