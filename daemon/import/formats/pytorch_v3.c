/* PyTorch's v3 benchmark records: one metric of one model in each. Without `shape`, the values are
 * samples. With it (Helion), each value is another input, the metric is "IMPL_MEASURE", and the
 * accuracy of a time is in another record, so those are joined at the end. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "import/reader.h"
#include "import/units.h"
#include "import/words.h"

enum { MAX_JOINED_VALUES = 50000, PASSED = 1, FAILED = 2 };

static bool is_json(const cJSON *first)
{
    return json_get(json_get(first, "metric"), "benchmark_values") != NULL;
}

static cJSON *case_of(const import_job *job, const cJSON *record, const char *impl)
{
    const cJSON *benchmark = json_get(record, "benchmark"),
                *extra = json_get(benchmark, "extra_info");
    const char *name = json_string(json_get(record, "model"), "name");
    cJSON *result = import_result(name ? name : json_string(benchmark, "name"), impl);
    const char *device = json_string(extra, "device"), *model = json_string(extra, "arch");
    if (!device || words_include("cuda rocm cpu", device))
        device = model && *model ? model : job->defaults->device ? NULL : device; /* only a kind */
    import_set_text(result, "device", device);
    import_set_text(result, "commit", json_string(record, "head_sha"));
    import_set_text(result, "branch", json_string(record, "head_branch"));
    import_set_param(result, "mode", json_string(benchmark, "mode"));
    import_set_param(result, "dtype", json_string(benchmark, "dtype"));
    import_set_param(
        result, "input_shape",
        json_string(json_get(json_get(record, "metric"), "extra_info"), "input_shape"));
    return result;
}

static bool is_latency(const char *measure, const char *unit)
{
    const size_t word = strcspn(measure, "_ (");
    const char *rest = measure + word + strspn(measure + word, "_ (");
    return ((word == 7 && strncasecmp(measure, "latency", word) == 0) ||
            (word == 4 && strncasecmp(measure, "time", word) == 0)) &&
           (!*rest || (unit && strcspn(rest, ")") == strlen(unit)));
}

/* False where the measurement is left out. */
static bool set_figure(import_job *job, cJSON *result, const cJSON *record, const char *measure,
                       const cJSON *written)
{
    const cJSON *metric = json_get(record, "metric");
    const char *stated =
        json_string(json_string(metric, "unit") ? metric : json_get(metric, "extra_info"), "unit");
    /* tritonbench names no unit, and writes 0 in place of a failure's message. */
    const bool by_tritonbench =
        text_equal(json_string(json_get(record, "model"), "type"), "tritonbench-oss");
    if (by_tritonbench && !stated && text_equal(measure, "latency"))
        stated = "ms";
    char *unit = stated ? text_dup(stated) : unit_in_name(measure);
    const bool known = import_can_read(job, measure, unit);
    const bool is_time = is_latency(measure, unit) && unit_in_ns(unit ? unit : job->unit) > 0;
    import_read_figure(result, is_time ? NULL : measure, written, unit);
    free(unit);
    if ((by_tritonbench || cJSON_IsArray(json_get(record, "shape"))) && import_number(written) == 0)
        import_set_outcome(result, CELL_ERROR, "the run failed, which the file marks with 0");
    return known;
}

static void add_extra_params(cJSON *result, const cJSON *owner)
{
    const cJSON *extra = json_get(owner, "extra_info"), *entry;
    for (entry = cJSON_IsObject(extra) ? extra->child : NULL; entry; entry = entry->next) {
        if (!words_include("device arch description", entry->string) && !cJSON_IsNull(entry))
            json_set(json_get(result, "params"), entry->string, json_copy(entry));
    }
}

static void read_samples(import_job *job, const cJSON *record, const cJSON *values,
                         const char *measure)
{
    if (!values->child)
        import_warn(job, "a record of \"%.200s\" has no values", measure);
    for (const cJSON *value = values->child; value; value = value->next) {
        cJSON *result = case_of(job, record, json_string(json_get(record, "model"), "backend"));
        add_extra_params(result, json_get(record, "benchmark"));
        if (set_figure(job, result, record, measure, value))
            import_add_sample(job, result);
        else
            cJSON_Delete(result);
    }
    import_emit_medians(job);
}

static size_t impl_length(const char *metric)
{
    static const char *const measures[] = {"_latency_ms", "_speedup", "_accuracy"};
    for (size_t i = 0; i < COUNT_OF(measures); i++) {
        if (text_ends_with(metric, measures[i]))
            return strlen(metric) - strlen(measures[i]);
    }
    if (text_starts_with(metric, "torch_compile_"))
        return strlen("torch_compile");
    return text_starts_with(metric, "helion_") || text_starts_with(metric, "triton_")
               ? strcspn(metric, "_")
               : 0;
}

static int64_t *note_on(import_job *job, const char *kind, const cJSON *result)
{
    cJSON *names = cJSON_CreateObject();
    json_copy_fields(names, result, STRV("operator", "impl", "device", "params"));
    char *key = json_print(names);
    int64_t *note = import_note(job, "%s %s", key, kind);
    free(key);
    cJSON_Delete(names);
    return note;
}

static void keep_value(import_job *job, cJSON *result, const cJSON *record, const char *measure,
                       const cJSON *written)
{
    const double value = import_number(written);
    if (text_equal(measure, "accuracy")) {
        *note_on(job, "verdict", result) = value == 1 ? PASSED : FAILED;
        import_set_figure(result, measure, isnan(value) ? 0 : value, "share");
        json_set_string(result, "better", "higher");
    } else if (set_figure(job, result, record, measure, written)) {
        *note_on(job, "figure", result) = 1;
    } else {
        cJSON_Delete(result);
        return;
    }
    json_append(job->kept, result);
}

static void read_shapes(import_job *job, const cJSON *record, const cJSON *values,
                        const char *metric)
{
    const cJSON *shapes = json_get(record, "shape"), *shape = shapes->child;
    if (cJSON_GetArraySize(shapes) != cJSON_GetArraySize(values))
        import_fail(job, ERROR_INVALID, "%.200s has %d values for %d shapes", metric,
                    cJSON_GetArraySize(values), cJSON_GetArraySize(shapes));
    if ((job->kept_values += (size_t)cJSON_GetArraySize(values)) > MAX_JOINED_VALUES)
        import_fail(job, ERROR_TOO_LARGE, "the file may have up to %d values with a shape",
                    MAX_JOINED_VALUES);
    const size_t length = impl_length(metric);
    const char *measure = metric + length + (length > 0);
    char *impl = text_format("%.*s", (int)length, metric);
    for (const cJSON *value = values->child; value && !job->error.kind;
         value = value->next, shape = shape->next) {
        cJSON *result = case_of(job, record, impl);
        json_set(json_get(result, "params"), "shape", json_copy(shape));
        /* A shape that comes again is another case, with an accuracy of its own. */
        const int64_t occurrence = ++*note_on(job, metric, result);
        if (occurrence > 1) {
            json_set_integer(json_get(result, "params"), "occurrence", occurrence);
            import_warn(job, "some shapes occur more than once; the param `occurrence` tells the "
                             "later ones apart");
        }
        keep_value(job, result, record, measure, value);
    }
    free(impl);
}

static void read_json(import_job *job, cJSON *record)
{
    const cJSON *metric = json_get(record, "metric"),
                *values = json_get(metric, "benchmark_values");
    const char *name = json_string(metric, "name");
    if (!name)
        import_fail(job, ERROR_INVALID, "a record needs a metric.name");
    else if (!cJSON_IsArray(values))
        import_warn(job, "a record of \"%.200s\" has no list of benchmark_values and was left out",
                    name);
    else if (cJSON_IsArray(json_get(record, "shape")))
        read_shapes(job, record, values, name);
    else
        read_samples(job, record, values, name);
}

static void finish(import_job *job)
{
    while (job->kept->child) {
        cJSON *result = cJSON_DetachItemViaPointer(job->kept, job->kept->child);
        const int64_t verdict = *note_on(job, "verdict", result);
        if (verdict)
            import_set_accuracy(result, verdict == PASSED);
        /* An accuracy is a result of its own only where no measurement carries it. */
        if (text_equal(json_string(result, "metric"), "accuracy") &&
            *note_on(job, "figure", result))
            cJSON_Delete(result);
        else
            import_emit(job, result);
    }
}

const import_format pytorch_v3_format = {
    .id = "pytorch-v3", .is_json = is_json, .read_json = read_json, .finish = finish};
