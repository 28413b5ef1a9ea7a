/* NVBench's JSON and CSV. Times are seconds. The JSON's layouts differ in whether a collection is a
 * list of named entries or an object keyed by name, so every collection is read both ways. */
#include <math.h>
#include <string.h>

#include "import/reader.h"
#include "util/strv.h"

static bool is_json(const cJSON *first)
{
    return json_get(first, "devices") && json_get(first, "benchmarks");
}

static const char *name_of(const cJSON *entry)
{
    if (entry->string)
        return entry->string;
    return json_string(entry, "tag") ? json_string(entry, "tag") : json_string(entry, "name");
}

static const cJSON *entry_named(const cJSON *collection, const char *name)
{
    const cJSON *entry;
    cJSON_ArrayForEach (entry, collection) {
        if (text_equal(name_of(entry), name))
            return entry;
    }
    return NULL;
}

static double value_of(const cJSON *summary)
{
    const cJSON *data =
        json_get(summary, "data") ? json_get(summary, "data") : json_get(summary, "values");
    return import_number(json_get(entry_named(data ? data : summary, "value"), "value"));
}

/* The first of these summaries that the state has. */
static double first_value(const cJSON *state, const char *const *names)
{
    for (; *names; names++) {
        const cJSON *summary = entry_named(json_get(state, "summaries"), *names);
        if (summary)
            return value_of(summary);
    }
    return NAN;
}
#define FIRST_VALUE(state, ...) first_value(state, STRV(__VA_ARGS__))

static cJSON *case_of(const cJSON *root, const cJSON *benchmark, const cJSON *state)
{
    cJSON *result = import_result(name_of(benchmark), NULL);
    const cJSON *axes = json_get(state, "axis_values"), *devices = json_get(root, "devices"),
                *entry;
    cJSON_ArrayForEach (entry, axes) {
        const cJSON *value = json_get(entry, "value");
        if (name_of(entry) && cJSON_IsString(value))
            import_set_param(result, name_of(entry), value->valuestring);
        else if (name_of(entry) && value)
            json_set(json_get(result, "params"), name_of(entry), json_copy(value));
    }
    cJSON_ArrayForEach (entry, devices) {
        if (import_number(json_get(entry, "id")) == import_number(json_get(state, "device"))) {
            import_set_text(result, "device", json_string(entry, "name"));
            json_set_format(result, "device_id", "%g", import_number(json_get(entry, "id")));
        }
    }
    return result;
}

static void add_details(cJSON *result, const cJSON *state)
{
    json_set_number(result, "samples",
                    FIRST_VALUE(state, "nv/cold/sample_size", "nv/cpu_only/sample_size",
                                "Number of Samples (Cold)"));
    json_set_number(result, "tb_per_s",
                    FIRST_VALUE(state, "nv/cold/bw/global/bytes_per_second",
                                "Average Global Memory Throughput") /
                        1e12);
    const cJSON *summaries = json_get(state, "summaries"), *summary;
    cJSON_ArrayForEach (summary, summaries) {
        if (name_of(summary))
            import_set_counter(result, name_of(summary), value_of(summary));
    }
}

/* Takes both results. `batch` is NULL where there is no batch time. */
static bool emit_times(import_job *job, cJSON *result, cJSON *batch, double batch_s, kb_error *err)
{
    const bool lacks_cold_time = !json_get(result, "value") && !json_get(result, "status");
    if (lacks_cold_time && batch)
        import_set_skipped(result, "unsupported", "only the batch time was measured");
    else if (lacks_cold_time)
        import_set_error(result, "the state has no time");
    if (!import_emit(job, result, err)) {
        cJSON_Delete(batch);
        return false;
    }
    if (batch)
        import_set_figure(batch, "batch_time", batch_s * 1e9, "ns");
    return !batch || import_emit(job, batch, err);
}

static bool read_state(import_job *job, cJSON *result, const cJSON *state, kb_error *err)
{
    if (json_bool(state, "is_skipped", false)) {
        const char *why = json_string(state, "skip_reason");
        if (why && text_starts_with(why, "Unexpected error"))
            import_set_error(result, why);
        else
            import_set_skipped(result, "unsupported", why);
        return import_emit(job, result, err);
    }
    const double cold = FIRST_VALUE(state, "nv/cold/time/gpu/median", "nv/cold/time/gpu/mean",
                                    "nv/cpu_only/time/cpu/median", "nv/cpu_only/time/cpu/mean",
                                    "Average GPU Time (Cold)");
    const double warm = FIRST_VALUE(state, "nv/batch/time/gpu/median", "nv/batch/time/gpu/mean",
                                    "Average GPU Time (Batch)");
    cJSON *batch = warm > 0 ? json_copy(result) : NULL;
    import_set_figure(result, NULL, cold, "s");
    add_details(result, state);
    return emit_times(job, result, batch, warm, err);
}

static bool read_json(import_job *job, cJSON *root, kb_error *err)
{
    const cJSON *benchmarks = json_get(root, "benchmarks"), *benchmark, *state;
    if (!benchmarks)
        return error_set(err, ERROR_INVALID, "benchmarks: is missing");
    cJSON_ArrayForEach (benchmark, benchmarks) {
        const cJSON *states = json_get(benchmark, "states");
        if (!states || !states->child)
            import_warn(job, "the benchmark %.200s has no states",
                        name_of(benchmark) ? name_of(benchmark) : "with no name");
        cJSON_ArrayForEach (state, states) {
            if (!read_state(job, case_of(root, benchmark, state), state, err))
                return false;
        }
    }
    return true;
}

/* The CSV has a row for each state, with its axes before the column Skipped. But the axes of later
 * benchmarks are added at the end, among the summaries, and nothing marks them there. */
static bool is_header(const table_row *row)
{
    return table_column(row, "Benchmark") >= 0 && table_column(row, "Device Name") >= 0 &&
           table_column(row, "Skipped") >= 0;
}

static bool is_own_column(const char *name)
{
    const char *const *own =
        STRV("", "Benchmark", "Device", "Device Name", "Skipped", "Samples", "Noise", "Batch",
             "Rel IQR", "BWPeak", "BWUtil", "HBWPeak", "LoadEff", "StoreEff", "L1HitRate",
             "L2HitRate", "Clock Rate", "Clock Scaling");
    return table_name_among(name, own) || strcasestr(name, "(pow2)") || strcasestr(name, "sec)") ||
           strcasestr(name, "(bytes)");
}

static void add_params(import_job *job, const table *rows, const table_row *row, cJSON *result)
{
    const table_row *header = table_header(rows);
    const int last_axis = table_column(header, "Skipped") - 1;
    for (int i = 0; i < (int)row->count; i++) {
        const char *name = table_cell(header, i);
        if (!*row->cells[i] || is_own_column(name))
            continue;
        import_set_cell_param(result, name, rows, row->cells[i]);
        if (i > last_axis)
            import_warn(job,
                        "the column \"%.60s\" is taken as a param, though it may be a summary; "
                        "NVBench's JSON tells them apart",
                        name);
    }
}

static bool read_row(import_job *job, const table *rows, const table_row *row, kb_error *err)
{
    const table_row *header = table_header(rows);
    const char *cold_title =
        table_is_missing(table_field(rows, "GPU Time (sec)")) ? "CPU Time (sec)" : "GPU Time (sec)";
    double cold, warm, samples, bandwidth;
    if (!table_check_width(rows, (size_t)table_column(header, "Skipped") + 1, err) ||
        !table_number(rows, table_column(header, cold_title), &cold, err) ||
        !table_number(rows, table_column(header, "Batch GPU (sec)"), &warm, err) ||
        !table_number(rows, table_column(header, "Samples"), &samples, err) ||
        !table_number(rows, table_column(header, "GlobalMem BW (bytes/sec)"), &bandwidth, err))
        return false;
    cJSON *result = import_result(table_field(rows, "Benchmark"), NULL);
    import_set_text(result, "device", table_field(rows, "Device Name"));
    import_set_text(result, "device_id", table_field(rows, "Device"));
    add_params(job, rows, row, result);
    cJSON *batch = warm > 0 ? json_copy(result) : NULL;
    import_set_figure(result, NULL, cold, "s");
    json_set_number(result, "samples", isnan(cold) ? NAN : samples);
    json_set_number(result, "tb_per_s", bandwidth / 1e12);
    if (says_out_of_memory(table_field(rows, cold_title)))
        import_set_skipped(result, "memory", table_field(rows, cold_title));
    else if (table_same_name(table_field(rows, "Skipped"), "Yes"))
        import_set_skipped(result, "unsupported",
                           "skipped or failed; only NVBench's JSON says why");
    return emit_times(job, result, batch, warm, err);
}

const import_format nvbench_format = {.id = "nvbench",
                                      .is_json = is_json,
                                      .read_json = read_json,
                                      .is_header = is_header,
                                      .read_row = read_row};
