#include "suite/benchmark.h"

#include "base/alloc.h"
#include "base/text.h"
#include "suite/grid.h"
#include "suite/rule.h"
#include "suite/script.h"
#include "suite/settings.h"
#include "util/paths.h"

static const jsonc_field benchmark_fields[] = {
    {"operator", JSONC_STRING, true},
    {"impls", JSONC_STRINGS, false},
    {"devices", JSONC_STRINGS, false},
    {"paths", JSONC_STRINGS, false},
    {"params", JSONC_OBJECT, false},
    {"shapes", JSONC_ARRAY, false},
    {"rules", JSONC_ARRAY, false},
    SETTINGS_FIELDS,
    {0},
};

static bool has_impl(const benchmark *bench, const char *name)
{
    for (size_t i = 0; i < bench->impl_count; i++) {
        if (text_equal(bench->impls[i].name, name))
            return true;
    }
    return false;
}

static void add_impl(benchmark *bench, const cJSON *described, bool named, bool implied)
{
    bench->impls[bench->impl_count++] =
        (benchmark_impl){json_string(described, "name"), described, named, implied};
}

static bool read_impls(benchmark *bench, const jsonc *doc, kb_error *err)
{
    const cJSON *all = json_get(bench->op, "impls"), *names = json_get(bench->node, "impls"), *impl;
    bench->impls = alloc_zeroed((size_t)cJSON_GetArraySize(all) + 1, sizeof *bench->impls);
    if (!names) {
        cJSON_ArrayForEach (impl, all)
            add_impl(bench, impl, false, false);
        return true;
    }
    for (const cJSON *name = names->child; name; name = name->next) {
        impl = catalog_impl(bench->op, name->valuestring, err);
        if (!impl)
            return jsonc_locate(doc, name, err);
        if (has_impl(bench, name->valuestring))
            return jsonc_error(doc, name, err, "\"%s\" is listed twice", name->valuestring);
        add_impl(bench, impl, true, false);
    }
    const char *baseline = json_string(bench->node, "baseline");
    if (baseline && !has_impl(bench, baseline))
        add_impl(bench, catalog_impl(bench->op, baseline, NULL), true, true);
    return names->child ||
           jsonc_error(doc, names, err, "an empty list gives no case; leave it out for all");
}

static bool check_rules(const benchmark *bench, const jsonc *doc, kb_error *err)
{
    const cJSON *rules = json_get(bench->node, "rules"), *rule;
    if (cJSON_GetArraySize(rules) > MAX_RULES)
        return jsonc_error(doc, rules, err, "the limit is %d rules", MAX_RULES);
    cJSON_ArrayForEach (rule, rules) {
        if (!rule_check(doc, rule, bench->op, err))
            return false;
        const cJSON *baseline = json_get(rule, "baseline");
        if (baseline && bench->op && !has_impl(bench, baseline->valuestring))
            return jsonc_error(doc, baseline, err, "\"%s\" is not among this benchmark's impls",
                               baseline->valuestring);
    }
    return true;
}

static bool check_paths(const jsonc *doc, const cJSON *paths, kb_error *err)
{
    if (paths && !paths->child)
        return jsonc_error(doc, paths, err,
                           "with an empty list no gate would measure it; leave it out for all");
    const cJSON *path;
    cJSON_ArrayForEach (path, paths) {
        if (!path->valuestring[0] || !paths_stays_inside(path->valuestring))
            return jsonc_error(doc, path, err, "must be a path inside the project");
    }
    return true;
}

bool benchmark_read(benchmark *bench, const jsonc *doc, const cJSON *node, const catalog *cat,
                    kb_error *err)
{
    const bool is_python = json_get(node, "script") != NULL;
    const bool is_script = is_python || script_is_benchmark(node);
    if (!(is_python   ? python_script_check(doc, node, err)
          : is_script ? script_check(doc, node, err)
                      : jsonc_check_object(doc, node, benchmark_fields, err)))
        return false;
    bench->node = node;
    const cJSON *devices = json_get(node, "devices");
    if (devices && !devices->child)
        return jsonc_error(doc, devices, err, "an empty list gives no case; leave it out for all");
    if (!check_paths(doc, json_get(node, "paths"), err))
        return false;
    if (is_python)
        python_scripts_add(&bench->scripts, node, json_string(node, "script"));
    if (is_script)
        return check_rules(bench, doc, err);
    bench->op = catalog_operator(cat, json_string(node, "operator"), err);
    if (!bench->op)
        return jsonc_locate(doc, json_get(node, "operator"), err);
    return settings_check(doc, node, bench->op, err) && read_impls(bench, doc, err) &&
           grid_check(doc, node, bench->op, err) && check_rules(bench, doc, err);
}

typedef struct {
    const benchmark *bench;
    const cJSON *rules[MAX_RULES]; /* those that have matched nothing so far */
    size_t count;
} rule_search;

static bool is_kind(const char *name)
{
    return text_equal(name, "cuda") || text_equal(name, "host");
}

/* Only kinds are known to exclude each other: an id or a model may be any device's. */
static bool kinds_conflict(const cJSON *devices, const cJSON *rule)
{
    const char *wanted = json_string(json_get(rule, "when"), "device");
    if (!devices || !is_kind(wanted))
        return false;
    for (const cJSON *name = devices->child; name; name = name->next) {
        if (!is_kind(name->valuestring) || text_equal(name->valuestring, wanted))
            return false;
    }
    return true;
}

static bool matches_row(const benchmark *bench, const cJSON *rule, const cJSON *params)
{
    for (size_t i = 0; i < bench->impl_count; i++) {
        if (rule_matches(rule, bench->op, bench->impls[i].name, params, NULL))
            return !kinds_conflict(json_get(bench->node, "devices"), rule);
    }
    return false;
}

static bool drop_matched_rules(void *context, const cJSON *params)
{
    rule_search *search = context;
    size_t kept = 0;
    for (size_t i = 0; i < search->count; i++) {
        if (!matches_row(search->bench, search->rules[i], params))
            search->rules[kept++] = search->rules[i];
    }
    search->count = kept;
    return kept > 0;
}

bool benchmark_check_rules_match(const benchmark *bench, const jsonc *doc, kb_error *err)
{
    rule_search search = {.bench = bench};
    const cJSON *rule;
    cJSON_ArrayForEach (rule, json_get(bench->node, "rules"))
        search.rules[search.count++] = rule;
    grid_walk(bench->node, bench->op, drop_matched_rules, &search);
    return search.count == 0 ||
           jsonc_error(doc, search.rules[0], err, "this rule matches no case of its benchmark");
}
