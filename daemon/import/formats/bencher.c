/* Bencher Metric Format: {benchmark: {measure: {value}}}. Bencher defines the units of a few
 * measures. For the rest only the name can tell. */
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
        measure = cJSON_IsObject(benchmark) ? benchmark->child : NULL;
        if (!cJSON_IsObject(benchmark) || measure)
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

static bool read_measure(import_job *job, const char *benchmark, const cJSON *measure,
                         kb_error *err)
{
    const char *metric;
    char *unit = unit_of(measure->string, &metric);
    bool ok = true;
    if (import_can_read(job, metric, unit)) {
        cJSON *result = import_result(benchmark, NULL);
        const double value = import_number(json_get(measure, "value"));
        import_set_figure(result, metric, value, unit);
        import_set_counter(result, "lower_value", import_number(json_get(measure, "lower_value")));
        import_set_counter(result, "upper_value", import_number(json_get(measure, "upper_value")));
        if (isnan(value))
            import_set_error(result, "its value is not a number");
        ok = import_emit(job, result, err);
    }
    free(unit);
    return ok;
}

static bool read_json(import_job *job, cJSON *root, kb_error *err)
{
    const cJSON *benchmark, *measure;
    cJSON_ArrayForEach (benchmark, root) {
        if (!cJSON_IsObject(benchmark))
            return error_set(err, ERROR_INVALID, "%.200s: must be an object of measures",
                             benchmark->string);
        cJSON_ArrayForEach (measure, benchmark) {
            if (!read_measure(job, benchmark->string, measure, err))
                return false;
        }
    }
    return true;
}

const import_format bencher_format = {.id = "bencher", .is_json = is_json, .read_json = read_json};
