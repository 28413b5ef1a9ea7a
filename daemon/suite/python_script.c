#include "suite/python_script.h"

#include <ctype.h>
#include <fnmatch.h>
#include <glob.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "suite/rule.h"
#include "suite/script.h"
#include "suite/settings.h"
#include "util/names.h"
#include "util/paths.h"

#define WILDCARDS "*?[{"

static const jsonc_field fields[] = {
    {"script", JSONC_STRING, true},
    {"args", JSONC_STRINGS, false},
    {"exclude", JSONC_STRINGS, false},
    {"name", JSONC_STRING, false},
    {"devices", JSONC_STRINGS, false},
    {"paths", JSONC_STRINGS, false},
    {"timeout_s", JSONC_NUMBER, false},
    {"rules", JSONC_ARRAY, false},
    CALL_SETTINGS_FIELDS,
    {0},
};

bool python_script_check(const jsonc *doc, const cJSON *node, kb_error *err)
{
    if (!jsonc_check_object(doc, node, fields, err))
        return false;
    const cJSON *pattern = json_get(node, "script"), *name = json_get(node, "name");
    if (!pattern->valuestring[0] || !paths_stays_inside(pattern->valuestring))
        return jsonc_error(doc, pattern, err, "must be a Python file inside the project");
    if (strstr(pattern->valuestring, "**"))
        return jsonc_error(doc, pattern, err,
                           "\"**\" is not supported: write each depth, as in {*,*/*}.py");
    if (name && !name_check(name->valuestring, err))
        return jsonc_locate(doc, name, err);
    return settings_check(doc, node, NULL, err);
}

/* A script is named by its path below the pattern's last fixed folder, so the name does not depend
 * on which other files match. */
static char *name_of(const cJSON *node, const char *path)
{
    const char *pattern = json_string(node, "script"), *given = json_string(node, "name");
    size_t fixed = strcspn(pattern, WILDCARDS);
    if (given && !pattern[fixed])
        return text_dup(given);
    while (fixed > 0 && pattern[fixed - 1] != '/')
        fixed--;
    const char *rest = strncmp(path, pattern, fixed) == 0 ? path + fixed : path;
    const int length = (int)strlen(rest) - (text_ends_with(rest, ".py") ? 3 : 0);
    char *name = text_format("%s%s%.*s", given ? given : "", given ? "." : "", length, rest);
    for (char *at = name; *at; at++)
        *at = *at == '/' ? '.' : isspace((unsigned char)*at) ? '_' : *at;
    return name;
}

void python_scripts_add(python_scripts *scripts, const cJSON *node, const char *path)
{
    char *name = name_of(node, path);
    strv_add(&scripts->paths, path);
    strv_add(&scripts->names, name);
    free(name);
}

void python_scripts_free(python_scripts *scripts)
{
    strv_free(&scripts->paths);
    strv_free(&scripts->names);
}

static bool is_excluded(const cJSON *node, const char *path)
{
    const char *slash = strrchr(path, '/');
    const cJSON *pattern;
    cJSON_ArrayForEach (pattern, json_get(node, "exclude")) {
        if (fnmatch(pattern->valuestring, path, 0) == 0 ||
            (slash && fnmatch(pattern->valuestring, slash + 1, 0) == 0))
            return true;
    }
    return false;
}

bool python_scripts_find(python_scripts *scripts, const cJSON *node, const char *folder)
{
    text_buffer pattern = {0};
    for (const char *at = folder; *at; at++)
        text_appendf(&pattern, "%s%c", strchr(WILDCARDS "\\", *at) ? "\\" : "", *at);
    text_appendf(&pattern, "/%s", json_string(node, "script"));
    glob_t matches = {0};
    glob(pattern.data, GLOB_BRACE | GLOB_MARK, NULL, &matches);
    python_scripts found = {0};
    for (size_t i = 0; i < matches.gl_pathc; i++) {
        const char *path = matches.gl_pathv[i] + strlen(folder) + 1;
        if (!text_ends_with(path, "/") && paths_stays_inside(path) && !is_excluded(node, path) &&
            !strv_has(&found.paths, path))
            python_scripts_add(&found, node, path);
    }
    globfree(&matches);
    free(pattern.data);
    if (found.paths.count == 0)
        return false;
    python_scripts_free(scripts);
    *scripts = found;
    return true;
}

/* What `node`, the benchmark or one of its rules, gives the calls that it matches on this device.
 */
static void add_rule(cJSON *rules, const cJSON *node, const suite_target *target)
{
    const cJSON *when = json_get(node, "when"), *device = json_get(when, "device");
    if (device && !rule_fits_target(device, target))
        return;
    cJSON *rule = json_append(rules, cJSON_CreateObject());
    settings_apply(rule, node);
    json_copy_fields(rule, node, STRV("when", "why"));
    cJSON_DeleteItemFromObjectCaseSensitive(json_get(rule, "when"), "device");
}

cJSON *python_script_case(const python_scripts *scripts, size_t index, const cJSON *node,
                          const suite_target *target, const char *filter)
{
    const char *name = scripts->names.items[index];
    cJSON *built = script_case_named(name), *script = json_object_at(built, "script");
    json_copy_fields(built, node, STRV("timeout_s", "paths"));
    json_set_string(script, "name", name);
    json_set_string(script, "file", scripts->paths.items[index]);
    json_copy_fields(script, node, STRV("args"));
    json_set_bool(script, "from_pattern", strpbrk(json_string(node, "script"), WILDCARDS) != NULL);
    if (*filter)
        json_set_string(script, "filter", filter);
    add_rule(json_array_at(script, "rules"), node, target);
    const cJSON *rule;
    cJSON_ArrayForEach (rule, json_get(node, "rules"))
        add_rule(json_array_at(script, "rules"), rule, target);
    return built;
}
