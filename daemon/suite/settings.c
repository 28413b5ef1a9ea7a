#include "suite/settings.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/text.h"
#include "suite/case.h"
#include "suite/catalog.h"

#define WEEK_S (7 * 86400.0)

static const struct {
    const char *key;
    double least, most;
    bool for_runner;
} numbers[] = {
    {"timeout_s", 0.001, WEEK_S, false},
    {"prepare_timeout_s", 0.001, WEEK_S, false},
    {"sample_time_s", 0.001, 3600, true},
    {"repeats", 1, 1000, true},
};

static const jsonc_field bound_fields[] = {
    {"rtol", JSONC_NUMBER, false},
    {"atol", JSONC_NUMBER, false},
    {"norm", JSONC_NUMBER, false},
    {0},
};

static bool check_bounds(const jsonc *doc, const cJSON *bounds, kb_error *err)
{
    if (!jsonc_check_object(doc, bounds, bound_fields, err))
        return false;
    for (const cJSON *bound = bounds->child; bound; bound = bound->next) {
        if (bound->valuedouble < 0)
            return jsonc_error(doc, bound, err, "cannot be negative");
    }
    return bounds->child || jsonc_error(doc, bounds, err, "needs rtol, atol or norm");
}

static bool is_by_output(const cJSON *tolerance)
{
    return cJSON_IsObject(tolerance->child);
}

static bool check_tolerance(const jsonc *doc, const cJSON *tolerance, const cJSON *op,
                            kb_error *err)
{
    for (const cJSON *entry = tolerance->child; entry; entry = entry->next) {
        if ((bool)cJSON_IsObject(entry) != is_by_output(tolerance))
            return jsonc_error(doc, entry, err,
                               "give either rtol, atol and norm, or outputs by name, where "
                               "\"*\" stands for all the others");
    }
    if (!is_by_output(tolerance))
        return check_bounds(doc, tolerance, err);
    for (const cJSON *entry = tolerance->child; entry; entry = entry->next) {
        if (!text_equal(entry->string, "*") && !catalog_has_output(op, entry->string, err))
            return jsonc_locate(doc, entry, err);
        if (!check_bounds(doc, entry, err))
            return false;
    }
    return true;
}

/* NaN unless it is a number, or a string such as "2%". */
static double fraction_of(const cJSON *node)
{
    if (cJSON_IsNumber(node))
        return node->valuedouble;
    char *end = NULL;
    const double percent = strtod(node->valuestring, &end);
    return end != node->valuestring && text_equal(end + strspn(end, " "), "%") ? percent / 100
                                                                               : NAN;
}

static bool check_min_change(const jsonc *doc, const cJSON *node, kb_error *err)
{
    /* A bare 2 is refused, as it may have meant 2%. */
    const double fraction = fraction_of(node), limit = cJSON_IsNumber(node) ? 1 : 100;
    return (fraction > 0 && fraction < limit) ||
           jsonc_error(doc, node, err,
                       "must be a percentage above zero, such as \"2%%\", or a fraction "
                       "between 0 and 1, such as 0.02");
}

bool settings_check(const jsonc *doc, const cJSON *node, const cJSON *op, kb_error *err)
{
    static const char *const cache_modes[] = {"cold", "cold-dirty", "warm", NULL};
    static const char *const paces[] = {"rested", "sustained", NULL};
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        const cJSON *value = json_get(node, numbers[i].key);
        if (value &&
            (value->valuedouble < numbers[i].least || value->valuedouble > numbers[i].most))
            return jsonc_error(doc, value, err, "must be from %g to %g, got %g", numbers[i].least,
                               numbers[i].most, value->valuedouble);
    }
    const cJSON *baseline = json_get(node, "baseline"), *cache = json_get(node, "cache"),
                *memory = json_get(node, "min_free_memory"),
                *tolerance = json_get(node, "tolerance");
    if (baseline && op && !catalog_impl(op, baseline->valuestring, err))
        return jsonc_locate(doc, baseline, err);
    const cJSON *min_change = json_get(node, "min_change"), *pace = json_get(node, "pace");
    int64_t bytes;
    return (!min_change || check_min_change(doc, min_change, err)) &&
           (!cache || jsonc_check_choice(doc, cache, "cache mode", cache_modes, err)) &&
           (!pace || jsonc_check_choice(doc, pace, "pace", paces, err)) &&
           (!memory || jsonc_size(doc, memory, &bytes, err)) &&
           (!tolerance || check_tolerance(doc, tolerance, op, err));
}

void settings_apply_defaults(cJSON *definition)
{
    cJSON *settings = json_object_at(definition, "settings");
    json_set_bool(settings, "graph", true);
    json_set_string(settings, "cache", "cold");
    json_set_number(definition, "timeout_s", CASE_DEFAULT_TIMEOUT_S);
    json_set_number(definition, "prepare_timeout_s", CASE_DEFAULT_PREPARE_TIMEOUT_S);
}

static void copy_if_given(cJSON *to, const cJSON *from, const char *key)
{
    if (json_get(from, key))
        json_set(to, key, json_copy(json_get(from, key)));
}

static void apply_tolerance(cJSON *settings, const cJSON *tolerance)
{
    /* One for all outputs also wins over those that were set by name before it. */
    if (!is_by_output(tolerance) || json_get(tolerance, "*"))
        json_set(settings, "tolerance", cJSON_CreateObject());
    cJSON *by_output = json_object_at(settings, "tolerance");
    if (is_by_output(tolerance))
        json_merge(by_output, tolerance);
    else
        json_set(by_output, "*", json_copy(tolerance));
}

void settings_apply(cJSON *definition, const cJSON *node)
{
    if (json_get(node, "paths"))
        json_set(definition, "paths", json_copy(json_get(node, "paths")));
    cJSON *settings = json_object_at(definition, "settings");
    copy_if_given(definition, node, "baseline");
    copy_if_given(definition, node, "counters");
    if (json_get(node, "min_change"))
        json_set_number(definition, "min_change", fraction_of(json_get(node, "min_change")));
    copy_if_given(settings, node, "graph");
    copy_if_given(settings, node, "cache");
    copy_if_given(settings, node, "pace");
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        copy_if_given(numbers[i].for_runner ? settings : definition, node, numbers[i].key);
    const cJSON *memory = json_get(node, "min_free_memory"),
                *tolerance = json_get(node, "tolerance");
    int64_t bytes;
    if (memory && jsonc_size(NULL, memory, &bytes, &(kb_error){0}))
        json_set_integer(settings, "min_free_bytes", bytes);
    if (tolerance)
        apply_tolerance(settings, tolerance);
}
