/* From a suite to one device's cases. */
#include <stdlib.h>
#include <string.h>

#include "model/case.h"
#include "model/series_key.h"
#include "suite/benchmark.h"
#include "suite/case.h"
#include "suite/grid.h"
#include "suite/rule.h"
#include "suite/script.h"
#include "suite/settings.h"
#include "suite/suite.h"
#include "util/strmap.h"

typedef struct {
    const suite *s;
    const suite_target *target;
    const benchmark *bench;
    const char *timing_kind; /* the kind whose timing methods tell cases apart */
    const char *filter;
    cJSON *cases; /* NULL while looking for duplicates */
    strmap seen;  /* the series of the cases so far */
    kb_error *err;
} expansion;

static cJSON *build_case(const expansion *x, const benchmark_impl *impl, const cJSON *params)
{
    const benchmark *bench = x->bench;
    const char *operator_name = json_string(bench->op, "name");
    cJSON *built = cJSON_CreateObject();
    json_set_string(built, "operator", operator_name);
    json_set_string(built, "impl", impl->name);
    json_set(built, "params", json_copy(params));
    json_set(built, "identity", catalog_identity(x->s->cat, operator_name, impl->name, params));
    settings_apply_defaults(built);
    settings_apply(built, bench->node);
    const cJSON *rule;
    cJSON_ArrayForEach (rule, json_get(bench->node, "rules")) {
        if (!rule_matches(rule, bench->op, impl->name, params, x->target))
            continue;
        settings_apply(built, rule);
        if (json_string(rule, "why"))
            json_append_string(json_array_at(built, "rules"), json_string(rule, "why"));
    }
    cJSON *plugins = text_equal(json_string(built, "baseline"), impl->name)
                         ? catalog_plugins_without_rivals(x->s->cat, bench->op, impl->described)
                         : NULL;
    if (plugins)
        json_set(built, "plugins", plugins);
    const char *baseline = json_string(built, "baseline");
    cJSON *for_reference =
        catalog_reference_plugins(x->s->cat, bench->op, impl->described,
                                  baseline ? catalog_impl(bench->op, baseline, NULL) : NULL);
    if (for_reference)
        json_set(built, "reference_plugins", for_reference);
    if (!catalog_impl_runs_on(impl->described, x->target->kind))
        json_set_format(built, "unsupported", "the impl \"%s\" does not run on %s devices",
                        impl->name, x->target->kind);
    return built;
}

/* Whether no earlier case belongs to this one's series. */
static bool claim_series(expansion *x, const cJSON *built)
{
    const timing_name timing = case_timing(built, x->timing_kind);
    series_key series = series_key_read(case_read(built).identity);
    series.timing = timing.text;
    char *key = series_key_text(&series, KEY_CASE | KEY_TIMING);
    const bool first = ++*strmap_at(&x->seen, key) == 1;
    free(key);
    return first;
}

static bool refuse_duplicate(const expansion *x, const cJSON *built)
{
    char *label = case_label(built);
    jsonc_error(x->s->doc, x->bench->node, x->err, "the case %s occurs twice%s", label,
                text_equal(x->timing_kind, "host")
                    ? " on the host, where \"graph\" and \"cache\" make no difference; give one "
                      "of them \"devices\": [\"cuda\"]"
                    : "");
    free(label);
    return false;
}

/* Where the device has none of the impls, all are kept, so that their skips show the gap. */
static bool is_wanted(const expansion *x, const benchmark_impl *impl)
{
    if (impl->named || catalog_impl_runs_on(impl->described, x->target->kind))
        return true;
    for (size_t i = 0; i < x->bench->impl_count; i++) {
        if (catalog_impl_runs_on(x->bench->impls[i].described, x->target->kind))
            return false;
    }
    return true;
}

static bool visit_row(void *context, const cJSON *params)
{
    expansion *x = context;
    bool ok = true;
    for (size_t i = 0; ok && i < x->bench->impl_count; i++) {
        const benchmark_impl *impl = &x->bench->impls[i];
        if (!is_wanted(x, impl) || (impl->implied && !x->cases))
            continue;
        cJSON *built = build_case(x, impl, params);
        if (!x->cases)
            ok = claim_series(x, built) || refuse_duplicate(x, built);
        /* A baseline that the suite measures anyway is not measured again. */
        if (x->cases && (!impl->implied || claim_series(x, built)) &&
            case_matches(built, x->filter))
            json_append(x->cases, built);
        else
            cJSON_Delete(built);
    }
    return ok;
}

/* Takes `built`. */
static bool add_script(expansion *x, cJSON *built, bool passes_filter)
{
    const bool ok = x->cases || claim_series(x, built) ||
                    jsonc_error(x->s->doc, x->bench->node, x->err,
                                "another script is called \"%s\" too; give each its own \"name\"",
                                json_string(built, "operator"));
    if (x->cases && passes_filter)
        json_append(x->cases, built);
    else
        cJSON_Delete(built);
    return ok;
}

/* The operator that a word of the filter asks for, or NULL. */
static const char *operator_in(const char *word)
{
    static const char KEY[] = "operator=";
    return strncasecmp(word, KEY, strlen(KEY)) == 0 ? word + strlen(KEY) : NULL;
}

/* A script's calls have its name as their operator, or else NAME.FUNCTION. */
static bool names_script(const char *word, const char *name)
{
    const char *wanted = operator_in(word);
    const size_t length = strlen(name);
    if (!wanted)
        return strcasestr(name, word) != NULL;
    return strncasecmp(wanted, name, length) == 0 && (!wanted[length] || wanted[length] == '.');
}

static bool names_a_benchmark(const suite *s, const char *word)
{
    for (const benchmark *bench = s->benchmarks; bench < s->benchmarks + s->count; bench++) {
        if (bench->op && text_equal(operator_in(word), json_string(bench->op, "name")))
            return true;
        for (size_t i = 0; i < bench->scripts.names.count; i++) {
            if (names_script(word, bench->scripts.names.items[i]))
                return true;
        }
    }
    return false;
}

/* A script's cases are known only once it runs. So a filter word that names a benchmark selects it
 * here, and the other scripts need not run. The remaining words go to `rest`, to filter the
 * script's calls. */
static bool script_may_match(const expansion *x, const char *name, text_buffer *rest)
{
    char *words = text_dup(x->filter ? x->filter : ""), *next = words;
    bool matches = true;
    for (const char *word; matches && (word = strtok_r(next, FILTER_SEPARATORS, &next));) {
        const bool is_ours = names_script(word, name);
        matches = is_ours || !names_a_benchmark(x->s, word);
        if (!is_ours || (operator_in(word) && strlen(operator_in(word)) > strlen(name)))
            text_appendf(rest, "%s%s", rest->length ? " " : "", word);
    }
    free(words);
    return matches;
}

static bool visit_scripts(expansion *x)
{
    const python_scripts *scripts = &x->bench->scripts;
    if (!json_get(x->bench->node, "script")) {
        cJSON *built = script_case(x->bench->node, json_get(jsonc_root(x->s->doc), "benchmarks"));
        return add_script(x, built, case_matches(built, x->filter));
    }
    bool ok = true;
    for (size_t i = 0; ok && i < scripts->names.count; i++) {
        text_buffer rest = {0};
        const bool may_match = script_may_match(x, scripts->names.items[i], &rest);
        char *filter = text_take(&rest);
        ok = add_script(x, python_script_case(scripts, i, x->bench->node, x->target, filter),
                        may_match);
        free(filter);
    }
    return ok;
}

static bool visit_benchmarks(expansion *x)
{
    for (size_t i = 0; i < x->s->count; i++) {
        x->bench = &x->s->benchmarks[i];
        const cJSON *devices = json_get(x->bench->node, "devices");
        if ((!devices || rule_names_target(devices, x->target)) &&
            !(x->bench->op ? grid_walk(x->bench->node, x->bench->op, visit_row, x)
                           : visit_scripts(x)))
            return false;
    }
    return true;
}

bool suite_check_duplicates(const struct suite *s, const suite_target *target, kb_error *err)
{
    /* Cases that only a GPU tells apart make a valid suite, if not one for the host. */
    expansion x = {.s = s, .target = target, .timing_kind = "cuda", .err = err};
    const bool ok = visit_benchmarks(&x);
    strmap_free(&x.seen);
    return ok;
}

cJSON *suite_expand(const suite *s, const suite_target *target, const char *filter, kb_error *err)
{
    expansion x = {
        .s = s, .target = target, .timing_kind = target->kind, .filter = filter, .err = err};
    if (visit_benchmarks(&x)) {
        x.cases = cJSON_CreateArray();
        visit_benchmarks(&x);
    }
    strmap_free(&x.seen);
    return x.cases;
}
