/* Bencher Metric Format: {benchmark: {measure: {value}}}, or since version 1
 * {benchmark: [{parameters, measures}]}. Bencher defines the units of a few measures.
 * For the rest only the name can tell. */
#include <stdlib.h>

#include "base/alloc.h"
#include "import/reader.h"
#include "import/units.h"
#include "import/words.h"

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
        const char *name, *metric, *unit;
    } defined[] = {
        {"latency", "time", "ns"},
        {"throughput", "throughput", "ops/s"},
        {"build_time", "build-time", "s"},
        {"file_size", "file-size", "bytes"},
    };
    *metric = measure;
    for (size_t i = 0; i < COUNT_OF(defined); i++) {
        if (words_match(measure, defined[i].name)) {
            *metric = defined[i].metric;
            return text_dup(defined[i].unit);
        }
    }
    return unit_in_name(measure);
}

static void read_figure(import_job *job, const cJSON *variant, const cJSON *measure,
                        const cJSON *figure)
{
    const char *metric;
    char *unit = unit_of(measure->string, &metric);
    const bool is_main = !figure || text_equal(figure->string, "value");
    char *name = is_main ? text_dup(metric) : text_format("%s %s", metric, figure->string);
    if (import_can_read(job, name, unit)) {
        cJSON *result = json_copy(variant);
        import_read_figure(result, name, figure, unit);
        for (const cJSON *other = measure->child; is_main && other; other = other->next) {
            if (other != figure && other->string)
                import_set_counter(result, other->string, import_number(other));
        }
        import_emit(job, result);
    }
    free(name);
    free(unit);
}

static void read_variant(import_job *job, const char *name, const cJSON *measures,
                         const cJSON *params)
{
    if (!cJSON_IsObject(measures))
        import_fail(job, ERROR_INVALID, "%.200s: must have an object of measures", name);
    if (params && !cJSON_IsObject(params) && !cJSON_IsNull(params))
        import_fail(job, ERROR_INVALID, "%.200s: parameters: must be an object", name);
    if (job->error.kind)
        return;
    if (!measures->child)
        import_warn(job, "%.200s has no measures", name);
    cJSON *variant = import_result(name, NULL);
    json_merge(json_get(variant, "params"), params);
    for (const cJSON *measure = measures->child; measure; measure = measure->next) {
        /* Without a `value`, each named measurement, such as p99, is a metric of its own. */
        const cJSON *figure =
            cJSON_IsObject(measure) && !json_get(measure, "value") ? measure->child : NULL;
        if (!figure)
            read_figure(job, variant, measure, json_get(measure, "value"));
        for (; figure; figure = figure->next)
            read_figure(job, variant, measure, figure);
    }
    cJSON_Delete(variant);
}

static void read_json(import_job *job, cJSON *root)
{
    for (const cJSON *benchmark = root->child; benchmark; benchmark = benchmark->next) {
        const cJSON *entry = cJSON_IsArray(benchmark) ? benchmark->child : NULL;
        if (!cJSON_IsArray(benchmark))
            read_variant(job, benchmark->string, benchmark, NULL);
        else if (!entry)
            import_warn(job, "%.200s has no measures", benchmark->string);
        for (; entry; entry = entry->next)
            read_variant(job, benchmark->string, json_get(entry, "measures"),
                         json_get(entry, "parameters"));
    }
}

const import_format bencher_format = {.id = "bencher", .is_json = is_json, .read_json = read_json};
