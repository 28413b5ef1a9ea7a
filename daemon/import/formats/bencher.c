/* Bencher Metric Format: {benchmark: {measure: {value}}}, or since version 1
 * {benchmark: [{parameters, measures}]}. Bencher defines the units of a few measures.
 * For the rest only the name can tell. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "import/reader.h"
#include "import/units.h"

static bool is_json(const cJSON *first)
{
    const cJSON *benchmark, *measure;
    cJSON_ArrayForEach (benchmark, first) {
        if (cJSON_IsArray(benchmark) && benchmark->child)
            return cJSON_IsObject(json_get(benchmark->child, "measures"));
        measure = cJSON_IsObject(benchmark) ? benchmark->child : NULL;
        if (!(cJSON_IsObject(benchmark) || cJSON_IsArray(benchmark)) || measure)
            return json_get(measure, "value") != NULL;
    }
    return false;
}

static char *unit_of(const char *measure, const char **metric)
{
    static const struct {
        const char *slug, *name, *metric, *unit;
    } defined[] = {
        {"latency", "Latency", "time", "ns"},
        {"throughput", "Throughput", "throughput", "ops/s"},
        {"build-time", "Build Time", "build-time", "s"},
        {"file-size", "File Size", "file-size", "bytes"},
    };
    *metric = measure;
    for (size_t i = 0; i < COUNT_OF(defined); i++) {
        if (table_same_name(measure, defined[i].slug) ||
            table_same_name(measure, defined[i].name)) {
            *metric = defined[i].metric;
            return text_dup(defined[i].unit);
        }
    }
    return unit_in_name(measure);
}

static bool read_figure(import_job *job, const cJSON *variant, const cJSON *measure,
                        const cJSON *figure, kb_error *err)
{
    const char *metric;
    char *unit = unit_of(measure->string, &metric);
    const bool is_main = !figure || text_equal(figure->string, "value");
    char *name = is_main ? text_dup(metric) : text_format("%s %s", metric, figure->string);
    bool ok = true;
    if (import_can_read(job, name, unit)) {
        cJSON *result = json_copy(variant);
        import_set_figure(result, name, import_number(figure), unit);
        for (const cJSON *other = measure->child; is_main && other; other = other->next) {
            if (other != figure && other->string)
                import_set_counter(result, other->string, import_number(other));
        }
        if (isnan(import_number(figure)))
            import_set_no_figure(result, cJSON_GetStringValue(figure), "its value is not a number");
        ok = import_emit(job, result, err);
    }
    free(name);
    free(unit);
    return ok;
}

/* Without a `value`, each named figure, such as p99, is a metric of its own. */
static bool read_measure(import_job *job, const cJSON *variant, const cJSON *measure, kb_error *err)
{
    if (!cJSON_IsObject(measure) || !measure->child || json_get(measure, "value"))
        return read_figure(job, variant, measure, json_get(measure, "value"), err);
    for (const cJSON *figure = measure->child; figure; figure = figure->next) {
        if (!read_figure(job, variant, measure, figure, err))
            return false;
    }
    return true;
}

static bool read_variant(import_job *job, const char *name, const cJSON *measures,
                         const cJSON *params, kb_error *err)
{
    if (!cJSON_IsObject(measures))
        return error_set(err, ERROR_INVALID, "%.200s: must have an object of measures", name);
    if (params && !cJSON_IsObject(params) && !cJSON_IsNull(params))
        return error_set(err, ERROR_INVALID, "%.200s: parameters: must be an object", name);
    if (!measures->child)
        import_warn(job, "%.200s has no measures", name);
    cJSON *variant = import_result(name, NULL);
    json_merge(json_get(variant, "params"), params);
    bool ok = true;
    for (const cJSON *measure = measures->child; ok && measure; measure = measure->next)
        ok = read_measure(job, variant, measure, err);
    cJSON_Delete(variant);
    return ok;
}

static bool read_json(import_job *job, cJSON *root, kb_error *err)
{
    bool ok = true;
    for (const cJSON *benchmark = root->child; ok && benchmark; benchmark = benchmark->next) {
        if (!cJSON_IsArray(benchmark)) {
            ok = read_variant(job, benchmark->string, benchmark, NULL, err);
            continue;
        }
        if (!benchmark->child)
            import_warn(job, "%.200s has no measures", benchmark->string);
        for (const cJSON *entry = benchmark->child; ok && entry; entry = entry->next)
            ok = read_variant(job, benchmark->string, json_get(entry, "measures"),
                              json_get(entry, "parameters"), err);
    }
    return ok;
}

const import_format bencher_format = {.id = "bencher", .is_json = is_json, .read_json = read_json};
