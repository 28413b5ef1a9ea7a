#include "suite/suite.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "suite/benchmark.h"
#include "suite/grid.h"
#include "util/names.h"
#include "util/paths.h"

enum { MAX_DEVICE_NAMES = 64 };

static const jsonc_field suite_fields[] = {
    {"name", JSONC_STRING, false},
    {"description", JSONC_STRING, false},
    {"benchmarks", JSONC_ARRAY, true},
    {0},
};

static void add_once(cJSON *names, const char *name)
{
    for (const cJSON *known = names->child; known; known = known->next) {
        if (text_equal(known->valuestring, name))
            return;
    }
    json_append_string(names, name);
}

/* `node` is a name, or a list or comparison that holds some. */
static bool collect_device_names(suite *s, const cJSON *node, kb_error *err)
{
    const char *name = cJSON_GetStringValue(node);
    if (name && !text_equal(name, "cuda") && !text_equal(name, "host"))
        add_once(s->device_names, name);
    if (cJSON_GetArraySize(s->device_names) > MAX_DEVICE_NAMES)
        return jsonc_error(s->doc, node, err, "a suite can name at most %d devices",
                           MAX_DEVICE_NAMES);
    const cJSON *member;
    cJSON_ArrayForEach (member, node) {
        if (!collect_device_names(s, member, err))
            return false;
    }
    return true;
}

static bool collect_names(suite *s, const benchmark *bench, kb_error *err)
{
    if (bench->op)
        add_once(s->operators, json_string(bench->op, "name"));
    const cJSON *rule;
    cJSON_ArrayForEach (rule, json_get(bench->node, "rules")) {
        if (!collect_device_names(s, json_get(json_get(rule, "when"), "device"), err))
            return false;
    }
    return collect_device_names(s, json_get(bench->node, "devices"), err);
}

static bool read_benchmarks(suite *s, const cJSON *list, kb_error *err)
{
    if (!list->child)
        return jsonc_error(s->doc, list, err, "a suite needs at least one benchmark");
    s->benchmarks = alloc_zeroed((size_t)cJSON_GetArraySize(list), sizeof *s->benchmarks);
    double cases = 0;
    for (const cJSON *node = list->child; node; node = node->next) {
        benchmark *bench = &s->benchmarks[s->count++];
        if (!benchmark_read(bench, s->doc, node, s->cat, err) || !collect_names(s, bench, err))
            return false;
        cases += bench->op ? grid_row_count(node, bench->op) * (double)bench->impl_count : 1;
        if (cases > SUITE_MAX_CASES)
            return jsonc_error(s->doc, node, err,
                               "this brings the suite to %.15g cases; the limit is %d", cases,
                               SUITE_MAX_CASES);
    }
    return true;
}

static bool check_cases(const suite *s, kb_error *err)
{
    for (size_t i = 0; i < s->count; i++) {
        if (s->benchmarks[i].op && !benchmark_check_rules_match(&s->benchmarks[i], s->doc, err))
            return false;
    }
    return suite_check_duplicates(s, &(suite_target){.kind = "cuda"}, err) &&
           suite_check_duplicates(s, &(suite_target){.kind = "host"}, err);
}

static bool read_suite(suite *s, const char *fallback_name, kb_error *err)
{
    const cJSON *root = jsonc_root(s->doc), *name = json_get(root, "name");
    if (!jsonc_check_object(s->doc, root, suite_fields, err))
        return false;
    if (name && !name_check(name->valuestring, err))
        return jsonc_locate(s->doc, name, err);
    s->name = text_dup(name ? name->valuestring : fallback_name);
    return read_benchmarks(s, json_get(root, "benchmarks"), err) && check_cases(s, err);
}

suite *suite_from_jsonc(jsonc *doc, const char *name, const catalog *cat, kb_error *err)
{
    suite *s = alloc_zeroed(1, sizeof *s);
    *s = (suite){.doc = doc,
                 .cat = cat,
                 .operators = cJSON_CreateArray(),
                 .device_names = cJSON_CreateArray()};
    if (read_suite(s, name, err))
        return s;
    suite_free(s);
    return NULL;
}

suite *suite_read(const char *path, const catalog *cat, kb_error *err)
{
    jsonc *doc = jsonc_read(path, err);
    char *name = paths_stem(path);
    suite *s = doc ? suite_from_jsonc(doc, name, cat, err) : NULL;
    free(name);
    return s;
}

suite *suite_of_script(const char *path, const char *const *args, kb_error *err)
{
    cJSON *root = cJSON_CreateObject();
    cJSON *node = json_append(json_array_at(root, "benchmarks"), cJSON_CreateObject());
    /* A suite could not name a file outside its project, or one with a wildcard in its name. */
    json_set_string(node, "script", "script.py");
    for (; args && *args; args++)
        json_append_string(json_array_at(node, "args"), *args);
    char *text = json_print(root), *name = paths_stem(path);
    jsonc *doc = jsonc_parse(path, text, strlen(text), err);
    suite *s = doc ? suite_from_jsonc(doc, name, NULL, err) : NULL;
    if (s) {
        python_scripts *scripts = &s->benchmarks[0].scripts;
        python_scripts_free(scripts);
        strv_add(&scripts->paths, path);
        strv_add(&scripts->names, name);
    }
    free(name);
    free(text);
    cJSON_Delete(root);
    return s;
}

void suite_find_scripts_if_present(suite *s, const char *folder)
{
    for (benchmark *bench = s->benchmarks; bench < s->benchmarks + s->count; bench++) {
        if (json_get(bench->node, "script") &&
            !python_scripts_find(&bench->scripts, bench->node, folder)) {
            python_scripts_free(&bench->scripts);
            bench->scripts = (python_scripts){0};
        }
    }
}

bool suite_find_scripts(suite *s, const char *folder, kb_error *err)
{
    bool ok = true;
    for (benchmark *bench = s->benchmarks; bench < s->benchmarks + s->count; bench++) {
        const cJSON *pattern = json_get(bench->node, "script");
        if (pattern && !python_scripts_find(&bench->scripts, bench->node, folder))
            ok = jsonc_error(s->doc, pattern, err, "matches no file in %s", folder);
    }
    return ok;
}

void suite_free(suite *s)
{
    if (!s)
        return;
    for (size_t i = 0; i < s->count; i++) {
        free(s->benchmarks[i].impls);
        python_scripts_free(&s->benchmarks[i].scripts);
    }
    free(s->benchmarks);
    free(s->name);
    cJSON_Delete(s->operators);
    cJSON_Delete(s->device_names);
    jsonc_free(s->doc);
    free(s);
}

const char *suite_name(const suite *s)
{
    return s->name;
}

const char *suite_description(const suite *s)
{
    return json_string(jsonc_root(s->doc), "description");
}

const cJSON *suite_operators(const suite *s)
{
    return s->operators;
}

const cJSON *suite_device_names(const suite *s)
{
    return s->device_names;
}
