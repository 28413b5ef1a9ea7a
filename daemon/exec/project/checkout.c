#include "exec/project/checkout.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "exec/project/machine_check.h"
#include "exec/runner/python_env.h"
#include "exec/runner/runner.h"
#include "util/names.h"
#include "util/paths.h"

enum { DEFAULT_BUILD_TIMEOUT_S = 1800, MAX_BUILD_S = 86400 };

static const jsonc_field manifest_fields[] = {
    {"name", JSONC_STRING, false},
    {"build", JSONC_STRING | JSONC_STRINGS, false},
    {"build_timeout_s", JSONC_NUMBER, false},
    {"plugins", JSONC_STRINGS, false},
    {"python_path", JSONC_STRINGS, false},
    {"suites", JSONC_STRING, false},
    {0},
};

static bool check_path(const jsonc *doc, const cJSON *node, kb_error *err)
{
    return !node || paths_stays_inside(node->valuestring) ||
           jsonc_error(doc, node, err, "must be a path inside the project");
}

bool checkout_check_manifest(const jsonc *manifest, kb_error *err)
{
    const cJSON *root = jsonc_root(manifest), *plugin;
    if (!jsonc_check_object(manifest, root, manifest_fields, err))
        return false;
    const cJSON *name = json_get(root, "name"), *build = json_get(root, "build"),
                *limit = json_get(root, "build_timeout_s");
    if (name && !name_check(name->valuestring, err))
        return jsonc_locate(manifest, name, err);
    if (cJSON_IsArray(build) && !build->child)
        return jsonc_error(manifest, build, err, "is empty; leave it out for no build");
    if (limit && !build)
        return jsonc_error(manifest, limit, err, "has no effect without \"build\"");
    if (limit && (limit->valuedouble <= 0 || limit->valuedouble > MAX_BUILD_S))
        return jsonc_error(manifest, limit, err, "must be above 0 and at most %d", MAX_BUILD_S);
    cJSON_ArrayForEach (plugin, json_get(root, "plugins")) {
        if (!check_path(manifest, plugin, err))
            return false;
        if (!text_ends_with(plugin->valuestring, ".so") &&
            !text_ends_with(plugin->valuestring, ".py"))
            return jsonc_error(manifest, plugin, err, "a plug-in is a .so or a .py file");
    }
    const cJSON *folder;
    cJSON_ArrayForEach (folder, json_get(root, "python_path")) {
        if (!check_path(manifest, folder, err))
            return false;
        if (strchr(folder->valuestring, ':'))
            return jsonc_error(manifest, folder, err, "must be one folder, with no colon");
    }
    return check_path(manifest, json_get(root, "suites"), err);
}

checkout *checkout_builtin(const config_project *project, const char *folder,
                           const char *suites_folder)
{
    checkout *co = alloc_zeroed(1, sizeof *co);
    char *absolute = realpath(folder, NULL);
    *co = (checkout){.project = project,
                     .folder = absolute ? absolute : text_dup(folder),
                     .suites_folder = text_dup(suites_folder)};
    return co;
}

checkout *checkout_open(const config_project *project, const char *folder, kb_error *err)
{
    checkout *co = checkout_builtin(project, folder, NULL);
    char *path = text_format("%s/" MANIFEST_NAME, co->folder);
    if (access(path, F_OK) != 0)
        error_set(err, ERROR_INVALID,
                  "the project has no " MANIFEST_NAME " at its top; `kbenchd new` writes a sample");
    else
        co->manifest = jsonc_read(path, err);
    free(path);
    if (!co->manifest || !checkout_check_manifest(co->manifest, err)) {
        checkout_free(co);
        return NULL;
    }
    const cJSON *root = jsonc_root(co->manifest), *plugin;
    const char *suites = json_string(root, "suites");
    co->suites_folder = text_format("%s/%s", co->folder, suites ? suites : "suites");
    cJSON_ArrayForEach (plugin, json_get(root, "plugins"))
        strv_addf(&co->plugins, "%s/%s", co->folder, plugin->valuestring);
    return co;
}

void checkout_free(checkout *co)
{
    if (!co)
        return;
    strv_free(&co->plugins);
    jsonc_free(co->manifest);
    free(co->suites_folder);
    free(co->folder);
    free(co);
}

/* A kbench.json that somebody else left in /tmp must not be built by whoever works below it. */
static bool is_trusted(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && (status.st_uid == geteuid() || status.st_uid == 0);
}

char *checkout_find(const char *start)
{
    char *folder = realpath(start, NULL);
    for (bool first = true; folder && *folder; first = false) {
        char *manifest = text_format("%s/" MANIFEST_NAME, folder),
             *git = text_format("%s/.git", folder);
        const bool is_top = access(git, F_OK) == 0;
        const bool found = first || is_top ? access(manifest, F_OK) == 0 : is_trusted(manifest);
        free(manifest);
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

void checkout_add_env(const checkout *co, const remote *far, strv *env)
{
    const config_project *project = co->project;
    const char *slash = project->python ? strrchr(project->python, '/') : NULL,
               *path = co->ssh_host ? remote_report(co->ssh_host)->path : getenv("PATH");
    if (slash && path && !json_get(json_get(project->node, "env"), "PATH"))
        strv_addf(env, "PATH=%.*s:%s", (int)(slash - project->python), project->python, path);
    strv_add_all(env, project->env.items);
    const runner_code code = checkout_code(co);
    python_env_add(&code, far, env);
}

double checkout_add_build(const checkout *co, const child_watch *watch, strv *argv, strv *env)
{
    const cJSON *root = co->manifest ? jsonc_root(co->manifest) : NULL;
    const cJSON *build = json_get(root, "build");
    if (!build)
        return DEFAULT_BUILD_TIMEOUT_S;
    strv words = {0};
    strv_add_json(&words, build);
    char *line = cJSON_IsString(build) ? text_dup(build->valuestring) : strv_quote(words.items);
    strv_free(&words);
    child_watch_note(watch, "$ %s", line);
    strv_add_all(argv, co->project->launcher.items);
    strv_add_all(argv, STRV("sh", "-c", line));
    char *share = paths_share("");
    strv_addf(env, "KBENCH_INCLUDE=%sinclude",
              co->ssh_host ? remote_report(co->ssh_host)->share : share);
    /* A build does not wait its turn for a GPU, so it must not disturb one. */
    strv_add(env, "CUDA_VISIBLE_DEVICES=");
    checkout_add_env(co, co->ssh_host, env);
    free(share);
    free(line);
    return json_number(root, "build_timeout_s", DEFAULT_BUILD_TIMEOUT_S);
}

bool checkout_build(const checkout *co, const child_watch *watch, kb_error *err)
{
    strv argv = {0}, env = {0};
    const double timeout_s = checkout_add_build(co, watch, &argv, &env);
    const child_options how = {
        .argv = argv.items, .env = env.items, .directory = co->folder, .user = co->project->user};
    const child_result ended = argv.count == 0
                                   ? (child_result){CHILD_SUCCEEDED, 0}
                                   : child_run("the build", &how, timeout_s, watch, NULL, err);
    const bool ok = ended.outcome == CHILD_SUCCEEDED;
    if (!ok)
        machine_classify_build(co, ended, watch, err);
    strv_free(&env);
    strv_free(&argv);
    return ok;
}

runner_code checkout_code(const checkout *co)
{
    const config_project *project = co->project;
    const cJSON *root = co->manifest ? jsonc_root(co->manifest) : NULL;
    return (runner_code){.plugins = co->plugins.items,
                         .python = project->python,
                         .env = project->env.items,
                         .launcher = project->launcher.items,
                         .directory = co->manifest ? co->folder : NULL,
                         .python_path = json_get(root, "python_path"),
                         .user = project->user};
}

static bool starts_without_plugins(runner_options options)
{
    runner_code bare = *options.code;
    bare.plugins = NULL;
    bare.python_path = &(cJSON){.type = cJSON_Array}; /* none of the commit's modules either */
    options.python = runner_needs_python(options.code);
    options.code = &bare;
    options.log = NULL;
    catalog *cat = runner_describe_with(&options, &(kb_error){0});
    const bool started = cat != NULL;
    catalog_free(cat);
    return started;
}

catalog *checkout_describe(const checkout *co, const child_watch *watch, kb_error *err)
{
    const runner_code code = checkout_code(co);
    const runner_options options = {.remote = co->ssh_host,
                                    .env = STRV("CUDA_VISIBLE_DEVICES="),
                                    .interrupt_fd = watch->interrupt_fd,
                                    .log = watch->log,
                                    .log_context = watch->log_context,
                                    .code = &code};
    catalog *cat = runner_describe_with(&options, err);
    if (!cat)
        err->kind = co->plugins.count > 0 && starts_without_plugins(options) ? ERROR_INVALID
                                                                             : ERROR_UNAVAILABLE;
    return cat;
}
