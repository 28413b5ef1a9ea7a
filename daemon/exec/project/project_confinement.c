#include "exec/project/project_confinement.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "exec/project/builds.h"
#include "exec/runner/runner.h"
#include "util/confinement_probe.h"
#include "util/log.h"
#include "util/paths.h"

enum { MODPROBE_TIMEOUT_S = 60 };

/* Adds FOLDER/NAME, or `folder` itself for an empty name. What the service cannot reach needs no
 * rule, and terminals and pipes get none. Links are resolved now, so that a project cannot redirect
 * a rule later. */
static void add(strv *list, const char *folder, const char *name)
{
    char *path = folder ? text_format("%s%s%s", folder, *name ? "/" : "", name) : NULL;
    char *real = path ? realpath(path, NULL) : NULL;
    struct stat status;
    if (real && stat(real, &status) == 0 && !S_ISCHR(status.st_mode) && !S_ISFIFO(status.st_mode))
        strv_add(list, real);
    free(real);
    free(path);
}

static void hide_secret_files(confinement *c, const cJSON *settings)
{
    const cJSON *member;
    cJSON_ArrayForEach (member, settings)
        add(&c->hidden, json_string(member, "file"), "");
}

static bool is_inside(const char *path, const char *folder)
{
    return path && text_starts_with(path, folder) && path[strlen(folder)] == '/';
}

/* Adds where FOLDER/NAME leads, if a link takes it out of the data folder. */
static void add_if_moved(strv *list, const char *folder, const char *name, const char *data)
{
    char *path = text_format("%s/%s", folder, name), *real = realpath(path, NULL);
    if (!is_inside(real, data))
        add(list, real, "");
    free(real);
    free(path);
}

/* Parts of the data folder may be links to another disk. */
static void hide_data(confinement *c, const config *cfg, const config_project *own,
                      const char *data)
{
    add(&c->hidden, data, "");
    add_if_moved(&c->hidden, data, "token", data);
    add_if_moved(&c->hidden, data, "projects", data);
    char *link = text_format("%s/kbenchd.db", data), *database = realpath(link, NULL);
    if (database && !is_inside(database, data)) {
        strv_add(&c->hidden, database);
        strv_addf(&c->hidden, "%s-wal", database);
    }
    free(database);
    free(link);
    for (size_t i = 0; i < cfg->projects.count; i++) {
        const config_project *project = &cfg->projects.items[i];
        char *folder = text_format("%s/projects/%s", data, project->name);
        add_if_moved(project == own ? &c->read_only : &c->hidden, folder, "builds", data);
        if (project != own) {
            add_if_moved(&c->hidden, folder, ".", data);
            add_if_moved(&c->hidden, folder, "cache", data);
        }
        free(folder);
    }
}

static void hide_secrets(confinement *c, const config *cfg, const service_paths *paths)
{
    add(&c->hidden, paths->config_file, "");
    add(&c->hidden, "/proc/self/fd/2", ""); /* a log file may hold the sign-in link */
    const cJSON *notification;
    cJSON_ArrayForEach (notification, cfg->notifications)
        hide_secret_files(c, notification);
    for (size_t i = 0; i < cfg->projects.count; i++)
        hide_secret_files(c, json_get(cfg->projects.items[i].node, "github"));
    add(&c->hidden, getenv("HOME"), ".ssh");
    add(&c->hidden, getenv("HOME"), ".git-credentials");
    add(&c->hidden, getenv("SSH_AUTH_SOCK"), "");
    /* Through these, `systemd-run --user` would start a process that is not confined. */
    add(&c->hidden, getenv("XDG_RUNTIME_DIR"), "bus");
    add(&c->hidden, getenv("XDG_RUNTIME_DIR"), "systemd");
}

/* What the service itself runs, or has git obey. */
static void protect_programs(confinement *c)
{
    char *lib = paths_lib(""), *share = paths_share("");
    add(&c->read_only, "/proc/self/exe", "");
    add(&c->read_only, lib, "");
    add(&c->read_only, share, "");
    add(&c->read_only, share, "include");
    add(&c->read_only, getenv("HOME"), ".gitconfig");
    add(&c->read_only, getenv("HOME"), ".config/git/config");
    free(share);
    free(lib);
}

static void show_prefix(confinement *c, const char *program, const char *data)
{
    const char *bin = program ? strstr(program, "/bin/") : NULL;
    if (!bin)
        return;
    char *prefix = text_format("%.*s", (int)(bin - program), program),
         *real = realpath(prefix, NULL);
    if (is_inside(real, data))
        add(&c->read_only, real, "");
    free(real);
    free(prefix);
}

/* The shipped unit's only writable place is the data folder, so environments are made there. Their
 * `python` links to the installation that made them, which may be there too. */
static void show_python(confinement *c, const config_project *project, const char *data)
{
    const char *python = runner_python(&(runner_code){.python = project->python});
    char *real = realpath(python, NULL);
    show_prefix(c, python, data);
    show_prefix(c, real, data);
    free(real);
}

/* checkout_builtin() adds the one folder in which a command runs. */
static bool show_own_folders(confinement *c, const config_project *project,
                             const service_paths *paths, kb_error *err)
{
    const project_home home = project_home_of(project, paths->data);
    c->scratch = text_dup(home.scratch);
    const bool ok = paths_make_folder(c->scratch, err);
    strv_add(&c->read_only, home.folder);
    strv_add_all(&c->writable, STRV(home.cache, c->scratch));
    if (project->repository)
        add(&c->read_only, paths->suites, "");
    show_python(c, project, paths->data);
    return ok;
}

/* The driver makes this file on first use through a setuid helper, which confined code cannot run.
 */
static void make_gpu_device_files(void)
{
    if (access("/dev/nvidiactl", F_OK) == 0 && access("/dev/nvidia-uvm", F_OK) != 0)
        child_run("nvidia-modprobe",
                  &(child_options){.argv = STRV("nvidia-modprobe", "-u", "-c=0")},
                  MODPROBE_TIMEOUT_S, &(child_watch){.interrupt_fd = -1}, NULL, &(kb_error){0});
}

static confined_by choose_method(confinement *c)
{
    kb_error why;
    if (confinement_choose_method(c, &why)) {
        log_info("projects' code is confined by %s", confinement_method_name(c));
        make_gpu_device_files();
    } else {
        log_warning("this machine cannot confine projects' code, which can therefore read the "
                    "service's secrets: %s",
                    why.message);
    }
    return c->method;
}

bool projects_confine(config *cfg, const service_paths *paths, kb_error *err)
{
    const confinement *first = NULL;
    for (size_t i = 0; i < cfg->projects.count; i++) {
        config_project *project = &cfg->projects.items[i];
        if (!project->confine) {
            log_info("the project \"%s\" is not confined, as configured", project->name);
            continue;
        }
        confinement *c = project->confinement = alloc_zeroed(1, sizeof *c);
        hide_data(c, cfg, project, paths->data);
        hide_secrets(c, cfg, paths);
        protect_programs(c);
        if (!show_own_folders(c, project, paths, err))
            return false;
        c->method = first ? first->method : choose_method(c);
        first = first ? first : c;
    }
    return true;
}
