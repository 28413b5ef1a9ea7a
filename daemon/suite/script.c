#include "suite/script.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "model/column_role.h"
#include "suite/case.h"
#include "suite/catalog.h"
#include "suite/settings.h"
#include "util/names.h"
#include "util/paths.h"
#include "util/strv.h"

enum { DEFAULT_TIMEOUT_S = 1800 };

static const jsonc_field script_fields[] = {
    {"command", JSONC_STRINGS, true},   {"results", JSONC_STRING, false},
    {"name", JSONC_STRING, false},      {"devices", JSONC_STRINGS, false},
    {"timeout_s", JSONC_NUMBER, false}, {"min_change", JSONC_STRING | JSONC_NUMBER, false},
    {"operator", JSONC_STRING, false},  {"format", JSONC_STRING, false},
    {"unit", JSONC_STRING, false},      {"better", JSONC_STRING, false},
    {"params", JSONC_STRINGS, false},   {"columns", JSONC_OBJECT, false},
    {"paths", JSONC_STRINGS, false},    {0},
};

/* They say how to read the file that `results` names. */
static const char *const reading_keys[] = {"operator", "format", "unit",
                                           "better",   "params", "columns"};

bool script_is_benchmark(const cJSON *node)
{
    return json_get(node, "command") || json_get(node, "results");
}

/* In `python -u bench/gemm.py --fast` that is "gemm". The caller frees it. */
static char *name_of(const cJSON *node)
{
    if (json_string(node, "name"))
        return text_dup(json_string(node, "name"));
    const cJSON *program = json_get(node, "command")->child;
    for (const cJSON *word = program; word && !strchr(program->valuestring, '/');
         word = word->next) {
        if (text_ends_with(word->valuestring, ".py") || text_ends_with(word->valuestring, ".sh"))
            return paths_stem(word->valuestring);
    }
    return paths_stem(program->valuestring);
}

static bool check_name(const jsonc *doc, const cJSON *node, kb_error *err)
{
    char *name = name_of(node);
    const bool ok = name_check(name, err);
    free(name);
    if (!ok && !json_get(node, "name"))
        return jsonc_error(doc, node, err,
                           "no name can be derived from its command, so give it a \"name\"");
    return ok || jsonc_locate(doc, json_get(node, "name"), err);
}

static bool check_columns(const jsonc *doc, const cJSON *columns, kb_error *err)
{
    for (const cJSON *entry = columns ? columns->child : NULL; entry; entry = entry->next) {
        if (!jsonc_check_type(doc, entry, JSONC_STRING, err))
            return false;
        if (!column_role_check(entry->valuestring, err))
            return jsonc_locate(doc, entry, err);
    }
    return true;
}

bool script_check(const jsonc *doc, const cJSON *node, kb_error *err)
{
    if (!jsonc_check_object(doc, node, script_fields, err))
        return false;
    const cJSON *command = json_get(node, "command"), *results = json_get(node, "results"),
                *better = json_get(node, "better");
    if (!command->child || !command->child->valuestring[0])
        return jsonc_error(doc, command, err, "needs a program, as in [\"python\", \"bench.py\"]");
    if (results && !paths_stays_inside(results->valuestring))
        return jsonc_error(doc, results, err,
                           "must be a path inside the project, or \"-\" for standard output");
    for (size_t i = 0; !results && i < COUNT_OF(reading_keys); i++) {
        if (json_get(node, reading_keys[i]))
            return jsonc_error(doc, json_get(node, reading_keys[i]), err,
                               "has no effect without \"results\"");
    }
    return (!better ||
            jsonc_check_choice(doc, better, "direction", STRV("lower", "higher"), err)) &&
           check_columns(doc, json_get(node, "columns"), err) && check_name(doc, node, err) &&
           settings_check(doc, node, NULL, err);
}

static bool has_stem(const char *path, const char *stem)
{
    char *own = path ? paths_stem(path) : NULL;
    const bool equal = text_equal(own, stem);
    free(own);
    return equal;
}

/* A table is named for its file, which would put two scripts' out.csv into the same series. */
static bool file_tells_it_apart(const cJSON *node, const cJSON *benchmarks)
{
    const char *file = json_string(node, "results");
    if (!file)
        return false;
    for (const char *const *stem = STRV("-", "out", "output", "result", "results"); *stem; stem++) {
        if (has_stem(file, *stem))
            return false;
    }
    char *stem = paths_stem(file);
    const cJSON *other = benchmarks->child;
    while (other && (other == node || !has_stem(json_string(other, "results"), stem)))
        other = other->next;
    free(stem);
    return !other;
}

cJSON *script_case_named(const char *name)
{
    cJSON *built = cJSON_CreateObject();
    json_set_string(built, "operator", name);
    json_set_string(built, "impl", "script");
    json_object_at(built, "params");
    json_set(built, "identity", catalog_identity(NULL, name, "script", NULL));
    json_set_string(built, "timing", CASE_SCRIPT_TIMING);
    json_set_number(built, "timeout_s", DEFAULT_TIMEOUT_S);
    return built;
}

cJSON *script_case(const cJSON *node, const cJSON *benchmarks)
{
    char *name = name_of(node);
    cJSON *built = script_case_named(name);
    settings_apply(built, node);
    cJSON *script = json_set(built, "script", json_copy(node));
    json_set_string(script, "name", name);
    if (file_tells_it_apart(node, benchmarks))
        json_set_string(script, "table_name", json_string(node, "results"));
    free(name);
    return built;
}
