#include "cli/local.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "exec/project/checkout_build.h"
#include "suite/folder.h"
#include "util/build_info.h"
#include "util/git_work_tree.h"
#include "util/iso_time.h"
#include "util/names.h"

void local_print_line(void *context, const char *line)
{
    (void)context;
    fprintf(stderr, "  | %s\n", line);
}

bool local_is_script(const char *suite_name)
{
    return text_ends_with(suite_name, ".py");
}

bool local_is_path(const char *suite_name)
{
    return local_is_script(suite_name) || strchr(suite_name, '/') ||
           strcasestr(suite_name, ".json");
}

static char *find_project(const char *suite_path, const cli_args *args)
{
    if (!suite_path && args && cli_value(args, "suites"))
        return NULL;
    const char *slash = suite_path ? strrchr(suite_path, '/') : NULL;
    char *start =
        slash ? text_format("%.*s/", (int)(slash - suite_path), suite_path) : text_dup(".");
    char *folder = checkout_find(start);
    free(start);
    return folder;
}

/* A folder's name is made to pass name_check(). */
static char *name_of(const checkout *co)
{
    if (!co->manifest)
        return text_dup(BUILTIN_PROJECT);
    if (co->manifest->name)
        return text_dup(co->manifest->name);
    const char *start = strrchr(co->folder, '/');
    while (*start && !isalnum((unsigned char)*start))
        start++;
    char *name = text_format("%.63s", *start ? start : "project");
    for (char *at = name; *at; at++)
        *at = isalnum((unsigned char)*at) || strchr("_.", *at) ? *at : '-';
    return name;
}

static char *cache_root_of(const char *name)
{
    const char *cache = getenv("XDG_CACHE_HOME"), *home = getenv("HOME");
    if (cache && cache[0] == '/')
        return text_format("%s/kbenchd/%s", cache, name);
    return home && home[0] == '/' ? text_format("%s/.cache/kbenchd/%s", home, name) : NULL;
}

/* Children start in the project's folder, so a relative path is made absolute. Links are not
 * resolved, because a virtual environment's python is a link. */
static char *absolute_program(const char *program)
{
    char *cwd = program[0] != '/' && strchr(program, '/') ? getcwd(NULL, 0) : NULL;
    char *path = cwd ? text_format("%s/%s", cwd, program) : text_dup(program);
    free(cwd);
    return path;
}

bool local_open(local_project *local, const setup *here, const char *suite_path,
                const cli_args *args, kb_error *err)
{
    *local = (local_project){0};
    char *folder = find_project(suite_path, args);
    local->co = folder ? checkout_open(&local->settings, folder, err)
                       : checkout_builtin(&local->settings, ".", here->suites);
    free(folder);
    if (!local->co)
        return false;
    const char *named = args ? cli_value(args, "project") : NULL;
    if (named && !name_check(named, err))
        return error_prefix(err, "--project");
    local->name = named ? text_dup(named) : name_of(local->co);
    const config_project *configured = config_project_find(&here->cfg->projects, local->name, err);
    if (configured)
        local->settings = *configured;
    local->settings.name = local->name;
    local->settings.user = NULL; /* A work tree runs as the user who gave the command. */
    if (args && cli_value(args, "python"))
        local->settings.python = local->python = absolute_program(cli_value(args, "python"));
    local->cache_root = cache_root_of(local->name);
    return true;
}

void local_close(local_project *local)
{
    catalog_free(local->own_cat);
    checkout_free(local->co);
    free(local->cache_root);
    free(local->python);
    free(local->name);
}

bool local_describe(local_project *local, const setup *here, kb_error *err)
{
    local->cat = here->cat;
    if (local->co->plugins.count > 0)
        local->cat = local->own_cat = checkout_describe(
            local->co, &(child_watch){.interrupt_fd = -1, .log = local_print_line}, err);
    return local->cat != NULL;
}

suite *local_load_suite(const local_project *local, const char *name, kb_error *err)
{
    suite *s = local_is_path(name)
                   ? suite_read(name, local->cat, err)
                   : suite_folder_find(local->co->suites_folder, name, local->cat, err);
    if (!s && !local_is_path(name) && !local->co->manifest && err->kind == ERROR_NOT_FOUND)
        error_advise(err, "for a project's suite, run this in its folder, or give the file's path");
    if (!s || suite_find_scripts(s, local->co->folder, err))
        return s;
    suite_free(s);
    return NULL;
}

suite *local_load_script(const local_project *local, const char *path, const char *const *args,
                         kb_error *err)
{
    char *absolute = realpath(path, NULL);
    if (!absolute) {
        error_set(err, ERROR_NOT_FOUND, "cannot read %s: %s", path, strerror(errno));
        return NULL;
    }
    /* An SSH host has the project's files in another folder. */
    const size_t length = strlen(local->co->folder);
    const bool is_inside = text_starts_with(absolute, local->co->folder) && absolute[length] == '/';
    suite *s = suite_of_script(is_inside ? absolute + length + 1 : absolute, args, err);
    free(absolute);
    return s;
}

static void describe_this_build(cJSON *origin)
{
    json_set_string(origin, "commit", this_build.commit);
    if (this_build.commit_time_ms)
        json_set_string(origin, "commit_time", iso_time_format(this_build.commit_time_ms).text);
    /* A build from git has a commit time, so one without a branch was made on a detached HEAD. */
    if (this_build.branch || this_build.commit_time_ms)
        json_set_string(origin, "branch", this_build.branch ? this_build.branch : GIT_NO_BRANCH);
}

cJSON *local_describe_origin(const local_project *local, const char *suite_name, const char *filter)
{
    cJSON *origin = cJSON_CreateObject();
    json_set_string(origin, "project", local->name);
    if (local->co->manifest)
        git_work_tree_describe(local->co->folder, origin);
    else
        describe_this_build(origin);
    cJSON *details = json_object_at(origin, "run_details");
    json_set_string(details, "suite", suite_name);
    if (filter)
        json_set_string(details, "filter", filter);
    json_set_string(origin, "time", iso_time_format(clock_epoch_ms()).text);
    return origin;
}
