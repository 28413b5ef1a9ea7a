#include "exec/project/checkout.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "exec/runner/python_env.h"

checkout *checkout_builtin(const config_project *project, const char *folder,
                           const char *suites_folder)
{
    checkout *co = alloc_zeroed(1, sizeof *co);
    char *absolute = realpath(folder, NULL);
    *co = (checkout){.project = project,
                     .folder = absolute ? absolute : text_dup(folder),
                     .suites_folder = text_dup(suites_folder),
                     .confinement = confinement_copy(project->confinement)};
    if (co->confinement)
        strv_add(&co->confinement->writable, co->folder);
    return co;
}

checkout *checkout_open(const config_project *project, const char *folder, kb_error *err)
{
    checkout *co = checkout_builtin(project, folder, NULL);
    char *path = text_format("%s/" MANIFEST_NAME, co->folder);
    jsonc *doc = NULL;
    if (access(path, F_OK) != 0)
        error_set(err, ERROR_INVALID,
                  "the project has no " MANIFEST_NAME
                  " at its top; add one with `kbenchd new`, and commit it");
    else
        doc = jsonc_read(path, err);
    co->manifest = doc ? manifest_read(doc, err) : NULL;
    jsonc_free(doc);
    free(path);
    if (!co->manifest) {
        checkout_free(co);
        return NULL;
    }
    co->suites_folder = text_format("%s/%s", co->folder, co->manifest->suites);
    for (size_t i = 0; i < co->manifest->plugins.count; i++)
        strv_addf(&co->plugins, "%s/%s", co->folder, co->manifest->plugins.items[i]);
    return co;
}

void checkout_free(checkout *co)
{
    if (!co)
        return;
    strv_free(&co->plugins);
    confinement_free(co->confinement);
    manifest_free(co->manifest);
    free(co->writers_folder);
    free(co->suites_folder);
    free(co->folder);
    free(co);
}

/* Keeps us from building a kbench.json that another user left in a parent folder, such as /tmp. */
static bool is_trusted(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && (status.st_uid == geteuid() || status.st_uid == 0);
}

char *checkout_find(const char *start)
{
    char *folder = realpath(start, NULL);
    for (bool first = true; folder && *folder; first = false) {
        char *file = text_format("%s/" MANIFEST_NAME, folder),
             *git = text_format("%s/.git", folder);
        const bool is_top = access(git, F_OK) == 0;
        const bool found = first || is_top ? access(file, F_OK) == 0 : is_trusted(file);
        free(file);
        free(git);
        if (found)
            return folder;
        if (is_top)
            break;
        *strrchr(folder, '/') = '\0';
    }
    free(folder);
    return NULL;
}

static bool sets_path(const config_project *project)
{
    for (size_t i = 0; i < project->env.count; i++) {
        if (text_starts_with(project->env.items[i], "PATH="))
            return true;
    }
    return false;
}

void checkout_add_env(const checkout *co, const remote *far, strv *env)
{
    const config_project *project = co->project;
    const char *slash = project->python ? strrchr(project->python, '/') : NULL,
               *path = co->ssh_host ? remote_report(co->ssh_host)->path : getenv("PATH");
    if (slash && path && !sets_path(project))
        strv_addf(env, "PATH=%.*s:%s", (int)(slash - project->python), project->python, path);
    strv_add_all(env, project->env.items);
    const runner_code code = checkout_code(co);
    python_env_add(&code, far, env);
}

runner_code checkout_code(const checkout *co)
{
    const config_project *project = co->project;
    return (runner_code){.plugins = co->plugins.items,
                         .python = project->python,
                         .env = project->env.items,
                         .launcher = project->launcher.items,
                         .directory = co->manifest ? co->folder : NULL,
                         .writers_folder = co->writers_folder,
                         .python_path = co->manifest ? co->manifest->python_path : NULL,
                         .user = project->user,
                         .confinement = co->confinement};
}
