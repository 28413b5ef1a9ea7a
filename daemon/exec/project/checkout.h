/* checkout.h: a folder of a project's files, and what its kbench.json says of them. It is a build
 * that the service keeps, or a user's own work tree. It never changes, so threads may share one. */
#pragma once

#include "config/projects.h"
#include "device/remote.h"
#include "exec/runner/code.h"
#include "suite/catalog.h"
#include "util/child_run.h"

#define MANIFEST_NAME "kbench.json"

typedef struct checkout {
    const config_project *project; /* borrowed */
    char *folder;                  /* where builds and scripts run; absolute */
    char *suites_folder;
    jsonc *manifest; /* NULL for the built-in operators */
    strv plugins;
    bool is_unbuilt;  /* a commit's files and no others, for an SSH host to build */
    remote *ssh_host; /* where its paths are (exec/project/ssh_build.h); NULL for this machine */
    const struct checkout *sources; /* what that SSH host was sent */
} checkout;

checkout *checkout_open(const config_project *project, const char *folder, kb_error *err);

/* The built-in operators, which have no kbench.json and nothing to build. */
checkout *checkout_builtin(const config_project *project, const char *folder,
                           const char *suites_folder);
void checkout_free(checkout *co); /* accepts NULL */

/* The nearest folder at or above `start` that has a kbench.json, which the caller frees; or NULL.
 */
char *checkout_find(const char *start);

bool checkout_check_manifest(const jsonc *manifest, kb_error *err);

/* Runs its build command, if it has one, as the project's user and behind its launcher. A failure
 * is ERROR_INVALID where the project is at fault, and ERROR_UNAVAILABLE where the machine is. */
bool checkout_build(const checkout *co, const child_watch *watch, kb_error *err);

/* Adds that command, if there is one, and its variables. Gives its time limit. */
double checkout_add_build(const checkout *co, const child_watch *watch, strv *argv, strv *env);

/* Adds what every build and script of it gets: the project's `env`, a PATH that starts with the
 * folder of its `python`, and its `python_path`. `far` is where that runs, or NULL for here. */
void checkout_add_env(const checkout *co, const remote *far, strv *env);

runner_code checkout_code(const checkout *co); /* borrows from it */

/* The built-in operators and those of its plug-ins, which must have been built. The kinds of
 * error are those of checkout_build(). */
catalog *checkout_describe(const checkout *co, const child_watch *watch, kb_error *err);
