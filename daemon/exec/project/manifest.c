#include "exec/project/manifest.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/text.h"
#include "util/names.h"
#include "util/paths.h"

enum { MAX_BUILD_S = 86400 };

static const jsonc_field manifest_fields[] = {
    {"name", JSONC_STRING, false},
    {"build", JSONC_STRING | JSONC_STRINGS, false},
    {"build_timeout_s", JSONC_NUMBER, false},
    {"plugins", JSONC_STRINGS, false},
    {"python_path", JSONC_STRINGS, false},
    {"suites", JSONC_STRING, false},
    {"harness", JSONC_STRINGS, false},
    {0},
};

static bool check_path(const jsonc *doc, const cJSON *node, kb_error *err)
{
    return !node || paths_stays_inside(node->valuestring) ||
           jsonc_error(doc, node, err, "must be a path inside the project");
}

static bool read_name(manifest *m, const jsonc *doc, const cJSON *name, kb_error *err)
{
    m->name = text_dup(cJSON_GetStringValue(name));
    return !name || name_check(m->name, err) || jsonc_locate(doc, name, err);
}

static bool read_build(manifest *m, const jsonc *doc, const cJSON *build, const cJSON *limit,
                       kb_error *err)
{
    if (cJSON_IsArray(build) && !build->child)
        return jsonc_error(doc, build, err, "is empty; leave it out for no build");
    if (limit && !build)
        return jsonc_error(doc, limit, err, "has no effect without \"build\"");
    if (limit && (limit->valuedouble <= 0 || limit->valuedouble > MAX_BUILD_S))
        return jsonc_error(doc, limit, err, "must be above 0 and at most %d", MAX_BUILD_S);
    m->build_timeout_s = limit ? limit->valuedouble : MANIFEST_DEFAULT_BUILD_TIMEOUT_S;
    strv words = {0};
    strv_add_json(&words, build);
    m->build_command =
        words.count ? strv_quote(words.items) : text_dup(cJSON_GetStringValue(build));
    strv_free(&words);
    return true;
}

static bool read_plugins(manifest *m, const jsonc *doc, const cJSON *plugins, kb_error *err)
{
    const cJSON *plugin;
    cJSON_ArrayForEach (plugin, plugins) {
        if (!check_path(doc, plugin, err))
            return false;
        if (!text_ends_with(plugin->valuestring, ".so") &&
            !text_ends_with(plugin->valuestring, ".py"))
            return jsonc_error(doc, plugin, err, "a plug-in is a .so or a .py file");
        strv_add(&m->plugins, plugin->valuestring);
    }
    return true;
}

static bool read_python_path(manifest *m, const jsonc *doc, const cJSON *folders, kb_error *err)
{
    const cJSON *folder;
    cJSON_ArrayForEach (folder, folders) {
        if (!check_path(doc, folder, err))
            return false;
        if (strchr(folder->valuestring, ':'))
            return jsonc_error(doc, folder, err, "must be one folder, with no colon");
    }
    text_buffer joined = {0};
    cJSON_ArrayForEach (folder, folders)
        text_appendf(&joined, "%s%s", joined.length ? ":" : "", folder->valuestring);
    m->python_path = folders ? text_take(&joined) : NULL;
    return true;
}

static bool read_harness(manifest *m, const jsonc *doc, const cJSON *paths, kb_error *err)
{
    const cJSON *path;
    cJSON_ArrayForEach (path, paths) {
        if (!check_path(doc, path, err))
            return false;
        if (path->valuestring[0] == ':') /* git would read the rest as options */
            return jsonc_error(doc, path, err, "must not start with a colon");
        strv_add(&m->harness, path->valuestring);
    }
    return true;
}

manifest *manifest_read(const jsonc *doc, kb_error *err)
{
    const cJSON *root = jsonc_root(doc), *suites = json_get(root, "suites");
    manifest *m = alloc_zeroed(1, sizeof *m);
    if (!jsonc_check_object(doc, root, manifest_fields, err) ||
        !read_name(m, doc, json_get(root, "name"), err) ||
        !read_build(m, doc, json_get(root, "build"), json_get(root, "build_timeout_s"), err) ||
        !read_plugins(m, doc, json_get(root, "plugins"), err) ||
        !read_python_path(m, doc, json_get(root, "python_path"), err) ||
        !read_harness(m, doc, json_get(root, "harness"), err) || !check_path(doc, suites, err)) {
        manifest_free(m);
        return NULL;
    }
    m->suites = text_dup(suites ? suites->valuestring : "suites");
    return m;
}

void manifest_free(manifest *m)
{
    if (!m)
        return;
    free(m->name);
    free(m->build_command);
    strv_free(&m->plugins);
    free(m->python_path);
    free(m->suites);
    strv_free(&m->harness);
    free(m);
}
