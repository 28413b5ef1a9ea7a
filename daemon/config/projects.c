#include "config/projects.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "config/integrations.h"
#include "config/request_fields.h"
#include "util/mask.h"
#include "util/names.h"
#include "util/quantity.h"

enum {
    MAX_PROJECTS = 64,
    MAX_FOLLOWS = 64,
    DEFAULT_KEPT_BUILDS = 8,
    MAX_KEPT_BUILDS = 1000,
    DEFAULT_POLL_MS = 60000,
    MIN_POLL_MS = 1000,
};

/* clang-format off */
#define MACHINE_FIELDS                                                                             \
    {"name", JSONC_STRING, true},                                                               \
    {"python", JSONC_STRING, false},                                                            \
    {"env", JSONC_OBJECT, false},                                                               \
    {"launcher", JSONC_STRINGS, false},                                                         \
    {"confine", JSONC_BOOL, false},                                                             \
    {"user", JSONC_STRING, false}
/* clang-format on */

static const jsonc_field builtin_fields[] = {MACHINE_FIELDS, {0}};

static const jsonc_field project_fields[] = {
    MACHINE_FIELDS,
    {"repository", JSONC_STRING, true},
    {"default_branch", JSONC_STRING, false},
    {"bisect", JSONC_BOOL, false},
    {"patches", JSONC_BOOL, false},
    {"keep_builds", JSONC_INTEGER, false},
    {"poll", JSONC_STRING, false},
    {"follow", JSONC_ARRAY, false},
    {"github", JSONC_OBJECT, false},
    {0},
};

static const jsonc_field follow_fields[] = {
    {"branch", JSONC_STRING, false},
    {"commits", JSONC_STRING, false},
    REQUEST_WORK_FIELDS,
    {0},
};

static bool check_no_empty_string(const jsonc *doc, const cJSON *object, kb_error *err)
{
    for (const cJSON *member = object->child; member; member = member->next) {
        if (cJSON_IsString(member) && !member->valuestring[0])
            return jsonc_error(doc, member, err, "cannot be empty");
    }
    return true;
}

/* Only SSH needs a user's name in the URL. Elsewhere a lone name is often a token. */
static bool has_credentials(const char *url)
{
    const char *scheme_end = strstr(url, "://");
    const char *user = scheme_end ? scheme_end + strlen("://") : url;
    const char *user_end = memrchr(user, '@', strcspn(user, "/"));
    if (!user_end)
        return false;
    const size_t length = (size_t)(user_end - user);
    if (!scheme_end) /* [USER@]HOST:PATH, whose path may have an "@" too */
        return memchr(user, ':', length) && strchr(user_end, ':');
    const bool is_ssh = strncasecmp(url, "ssh://", strlen("ssh://")) == 0 ||
                        strncasecmp(url, "git+ssh://", strlen("git+ssh://")) == 0 ||
                        strncasecmp(url, "ssh+git://", strlen("ssh+git://")) == 0;
    return !is_ssh || memchr(user, ':', length);
}

static bool check_repository(const jsonc *doc, const cJSON *node, kb_error *err)
{
    const char *url = node->valuestring;
    if (url[0] != '/' && (url[0] == '-' || url[strcspn(url, ":/")] != ':'))
        return jsonc_error(doc, node, err, "must be an absolute path or a git URL");
    return !has_credentials(url) ||
           jsonc_error(doc, node, err,
                       "credentials in a URL would reach logs and builds; give the service's "
                       "user an SSH key or a git credential helper");
}

static bool read_env(config_project *project, const jsonc *doc, kb_error *err)
{
    static const char letters[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz_0123456789";
    const cJSON *variable;
    cJSON_ArrayForEach (variable, json_get(project->node, "env")) {
        const char *name = variable->string;
        if (!jsonc_check_type(doc, variable, JSONC_STRING, err))
            return false;
        if (!*name || name[strspn(name, letters)])
            return jsonc_error(doc, variable, err, "a name has only letters, digits and \"_\"");
        if (text_equal(name, "CUDA_VISIBLE_DEVICES"))
            return jsonc_error(doc, variable, err, "kbenchd sets this to the GPU of each job");
        strv_addf(&project->env, "%s=%s", name, variable->valuestring);
        mask_add_variable(project->env.items[project->env.count - 1]);
    }
    return true;
}

static bool read_follow(config_project *project, const jsonc *doc, const cJSON *node, kb_error *err)
{
    const cJSON *commits = json_get(node, "commits");
    if (!jsonc_check_object(doc, node, follow_fields, err) ||
        !check_no_empty_string(doc, node, err) ||
        (commits && !jsonc_check_choice(doc, commits, "choice", STRV("each", "newest"), err)))
        return false;
    cJSON *request = json_copy(node);
    cJSON_DeleteItemFromObjectCaseSensitive(request, "branch");
    cJSON_DeleteItemFromObjectCaseSensitive(request, "commits");
    json_set_string(request, "project", project->name);
    project->follows[project->follow_count++] = (config_follow){
        .branch = json_string(node, "branch"),
        .each_commit = !text_equal(json_string(node, "commits"), "newest"),
        .request = request,
    };
    return true;
}

static bool read_following(config_project *project, const jsonc *doc, kb_error *err)
{
    const cJSON *poll = json_get(project->node, "poll"), *list = json_get(project->node, "follow");
    const int count = cJSON_GetArraySize(list);
    project->poll_ms = DEFAULT_POLL_MS;
    if (poll && !quantity_parse_duration(poll->valuestring, &project->poll_ms, err))
        return jsonc_locate(doc, poll, err);
    if (project->poll_ms < MIN_POLL_MS)
        return jsonc_error(doc, poll, err, "must be at least 1s");
    if (poll && count == 0)
        return jsonc_error(doc, poll, err, "has no effect unless `follow` names a branch");
    if (count > MAX_FOLLOWS)
        return jsonc_error(doc, list, err, "the limit is %d entries", MAX_FOLLOWS);
    project->follows = alloc_zeroed((size_t)count + 1, sizeof *project->follows);
    const cJSON *node;
    cJSON_ArrayForEach (node, list) {
        if (!read_follow(project, doc, node, err))
            return false;
    }
    return true;
}

static bool read_settings(config_project *project, const jsonc *doc, kb_error *err)
{
    const cJSON *node = project->node, *repository = json_get(node, "repository");
    project->repository = json_string(node, "repository");
    project->default_branch = json_string(node, "default_branch");
    project->python = json_string(node, "python");
    project->user = json_string(node, "user");
    project->confine = json_bool(node, "confine", true);
    project->patches = json_bool(node, "patches", false);
    if (project->patches && !project->confine)
        return jsonc_error(
            doc, json_get(node, "patches"), err,
            "patches must run confined, so this does not go with \"confine\": false");
    strv_add_json(&project->launcher, json_get(node, "launcher"));
    if (project->python && project->python[0] != '/' && strchr(project->python, '/'))
        return jsonc_error(doc, json_get(node, "python"), err,
                           "must be an absolute path, or a name to look up in PATH");
    const int64_t kept = json_integer(node, "keep_builds", DEFAULT_KEPT_BUILDS);
    if (kept < 1 || kept > MAX_KEPT_BUILDS)
        return jsonc_error(doc, json_get(node, "keep_builds"), err, "must be from 1 to %d",
                           MAX_KEPT_BUILDS);
    project->keep_builds = (int)kept;
    return (!repository || check_repository(doc, repository, err)) && read_env(project, doc, err) &&
           read_following(project, doc, err) &&
           config_check_github(doc, json_get(node, "github"), err);
}

static bool read_project(config_projects *projects, const jsonc *doc, const cJSON *node,
                         kb_error *err)
{
    const char *name = json_string(node, "name");
    const bool builtin = text_equal(name, BUILTIN_PROJECT);
    if (!jsonc_check_object(doc, node, builtin ? builtin_fields : project_fields, err) ||
        !check_no_empty_string(doc, node, err))
        return false;
    if (!name_check(name, err))
        return jsonc_locate(doc, json_get(node, "name"), err);
    const config_project *earlier = config_project_find(projects, name, &(kb_error){0});
    if (earlier && earlier->node)
        return jsonc_error(doc, json_get(node, "name"), err, "\"%s\" is used twice", name);
    config_project *project = &projects->items[builtin ? 0 : projects->count++];
    *project = (config_project){.name = name, .node = node};
    return read_settings(project, doc, err);
}

bool config_projects_read(config_projects *projects, const jsonc *doc, const cJSON *list,
                          kb_error *err)
{
    const int count = cJSON_GetArraySize(list);
    if (count > MAX_PROJECTS)
        return jsonc_error(doc, list, err, "the limit is %d projects", MAX_PROJECTS);
    projects->items = alloc_zeroed((size_t)count + 1, sizeof *projects->items);
    projects->items[projects->count++] = (config_project){.name = BUILTIN_PROJECT, .confine = true};
    const cJSON *node;
    cJSON_ArrayForEach (node, list) {
        if (!read_project(projects, doc, node, err))
            return false;
    }
    return true;
}

void config_projects_free(config_projects *projects)
{
    for (size_t i = 0; i < projects->count; i++) {
        config_project *project = &projects->items[i];
        for (size_t j = 0; j < project->follow_count; j++)
            cJSON_Delete(project->follows[j].request);
        free(project->follows);
        strv_free(&project->env);
        strv_free(&project->launcher);
        confinement_free(project->confinement);
    }
    free(projects->items);
}

bool config_project_check_patches(const config_project *project, kb_error *err)
{
    if (!project->patches)
        return error_set(err, ERROR_FORBIDDEN,
                         "the project \"%s\" takes no patches: its configuration lacks "
                         "\"patches\": true",
                         project->name);
    return confinement_is_in_force(project->confinement) ||
           error_set(err, ERROR_FORBIDDEN,
                     "patches must run confined, and this machine cannot confine them; `kbenchd "
                     "doctor` there says why");
}

const config_project *config_project_find(const config_projects *projects, const char *name,
                                          kb_error *err)
{
    name_search search = {.wanted = name};
    for (size_t i = 0; i < projects->count; i++) {
        if (!name || text_equal(projects->items[i].name, name))
            return &projects->items[i];
        name_search_offer(&search, projects->items[i].name);
    }
    name_search_fail(&search, "project", ERROR_INVALID, err);
    return NULL;
}

const char *config_only_git_project(const config_projects *projects)
{
    const char *found = NULL;
    for (size_t i = 0; i < projects->count; i++) {
        if (projects->items[i].repository && found)
            return NULL;
        if (projects->items[i].repository)
            found = projects->items[i].name;
    }
    return found;
}
