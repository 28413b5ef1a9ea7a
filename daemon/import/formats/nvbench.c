/* NVBench's JSON and CSV. Times are seconds. The JSON's layouts differ in whether a collection is a
 * list of named entries or an object keyed by name, so every collection is read both ways. */
#include <math.h>
#include <string.h>

#include "import/columns.h"
#include "import/words.h"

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
static void emit_times(import_job *job, cJSON *result, cJSON *batch, double batch_s)
{
    if (!json_get(result, "value") && !json_get(result, "status"))
        import_set_outcome(result, batch ? CELL_SKIPPED : CELL_ERROR,
                           batch ? "only the batch time was measured" : "the state has no time");
    import_emit(job, result);
    if (batch) {
        import_set_figure(batch, "batch_time", batch_s * 1e9, "ns");
        import_emit(job, batch);
    }
}

static void read_state(import_job *job, cJSON *result, const cJSON *state)
{
    if (json_bool(state, "is_skipped", false)) {
        const char *why = json_string(state, "skip_reason");
        import_set_outcome(
            result, why && text_starts_with(why, "Unexpected error") ? CELL_ERROR : CELL_SKIPPED,
            why);
        import_emit(job, result);
        return;
    }
    const double cold = FIRST_VALUE(state, "nv/cold/time/gpu/median", "nv/cold/time/gpu/mean",
                                    "nv/cpu_only/time/cpu/median", "nv/cpu_only/time/cpu/mean",
                                    "Average GPU Time (Cold)");
    const double warm = FIRST_VALUE(state, "nv/batch/time/gpu/median", "nv/batch/time/gpu/mean",
                                    "Average GPU Time (Batch)");
    cJSON *batch = warm > 0 ? json_copy(result) : NULL;
    import_set_figure(result, NULL, cold, "s");
    add_details(result, state);
    emit_times(job, result, batch, warm);
}

static void read_json(import_job *job, cJSON *root)
{
    const cJSON *benchmarks = json_get(root, "benchmarks"), *benchmark, *state;
    if (!benchmarks)
        import_fail(job, ERROR_INVALID, "benchmarks: is missing");
    cJSON_ArrayForEach (benchmark, benchmarks) {
        const cJSON *states = json_get(benchmark, "states");
        if (!states || !states->child)
            import_warn(job, "the benchmark %.200s has no states",
                        name_of(benchmark) ? name_of(benchmark) : "with no name");
        cJSON_ArrayForEach (state, states)
            read_state(job, case_of(root, benchmark, state), state);
    }
}

/* The CSV has a row for each state, with its axes before the column Skipped. But the axes of later
 * benchmarks are added at the end, among the summaries, and nothing marks them there. */
static void give_roles(table_reader *r)
{
    const column *skipped = &r->at[table_column(&r->rows->header, "Skipped")];
    EACH_COLUMN (c, r) {
        if (!c->role && *c->title && !strcasestr(c->title, "(pow2)") &&
            !strcasestr(c->title, "sec)") && !strcasestr(c->title, "(bytes)") &&
            !words_match(c->title,
                         "device skipped samples noise batch rel_iqr bwpeak bwutil hbwpeak loadeff "
                         "storeeff l[12]hitrate clock_rate clock_scaling"))
            c->role = ROLE_PARAM;
        if (c->role == ROLE_PARAM && c > skipped)
            import_warn(r->job,
                        "the column \"%.60s\" is taken as a param, though it may be a summary; "
                        "NVBench's JSON tells them apart",
                        c->title);
    }
}

static void read_row(table_reader *r)
{
    const table *rows = r->rows;
    table_check_width(rows, (size_t)table_column(&rows->header, "Skipped") + 1);
    const char *cold_title =
        table_is_missing(table_field(rows, "GPU Time (sec)")) ? "CPU Time (sec)" : "GPU Time (sec)";
    const double cold = table_field_number(rows, cold_title),
                 warm = table_field_number(rows, "Batch GPU (sec)");
    cJSON *result = columns_result(r);
    import_set_text(result, "device_id", table_field(rows, "Device"));
    cJSON *batch = warm > 0 ? json_copy(result) : NULL;
    import_set_figure(result, NULL, cold, "s");
    json_set_number(result, "samples", isnan(cold) ? NAN : table_field_number(rows, "Samples"));
    json_set_number(result, "tb_per_s",
                    table_field_number(rows, "GlobalMem BW (bytes/sec)") / 1e12);
    if (says_out_of_memory(table_field(rows, cold_title)))
        import_set_no_figure(result, table_field(rows, cold_title));
    else if (table_same_name(table_field(rows, "Skipped"), "Yes"))
        import_set_outcome(result, CELL_SKIPPED, "skipped or failed; only NVBench's JSON says why");
    emit_times(r->job, result, batch, warm);
}

const import_format nvbench_format = {.id = "nvbench",
                                      .is_json = is_json,
                                      .read_json = read_json,
                                      .marks = STRV("Benchmark", "Device Name", "Skipped"),
                                      .layout = "Benchmark=operator,Device Name=device",
                                      .give_roles = give_roles,
                                      .read_row = read_row};
