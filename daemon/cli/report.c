#include "cli/report.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "cli/table.h"
#include "exec/result.h"
#include "report/speedup.h"
#include "suite/case.h"
#include "util/quantity.h"
#include "util/strv.h"

static const table_column columns[] = {
    {"operator", false},   {"impl", false},       {"params", false}, {"timing", false},
    {"metric", false},     {"place", true},       {"median", true},  {"95% CI", true},
    {"speed-up", true},    {"rounds", true},      {"TB/s", true},    {"TFLOP/s", true},
    {"of roofline", true}, {"peak memory", true}, {"result", false}, {"notes", false},
};

static const char *const outcome_names[] = {[SHAPE_UNRANKED] = "unranked",
                                            [SHAPE_WINNER] = "winner",
                                            [SHAPE_TIE] = "tie",
                                            [SHAPE_UNDECIDED] = "undecided"};

struct report {
    bool as_json;
    char *device;        /* the heading of the rows that are waiting */
    result_list waiting; /* for their baselines, which may come later */
    text_table table;
    strv outcomes; /* a line for each shape that was ranked */
    cJSON *notes;  /* each text once, with its number */
    size_t good, failed, errors, skipped;
    size_t shapes[COUNT_OF(outcome_names)];
};

report *report_new(bool as_json)
{
    report *rep = alloc_zeroed(1, sizeof *rep);
    rep->as_json = as_json;
    rep->table = (text_table){.columns = columns, .column_count = COUNT_OF(columns)};
    rep->notes = cJSON_CreateObject();
    return rep;
}

static void add_note(report *rep, text_buffer *marks, const char *text)
{
    if (!text)
        return;
    if (!json_get(rep->notes, text))
        json_set_integer(rep->notes, text, cJSON_GetArraySize(rep->notes) + 1);
    text_appendf(marks, "[%d]", (int)json_integer(rep->notes, text, 0));
}

static void add_notes_cell(report *rep, const cJSON *result)
{
    text_buffer marks = {0};
    add_note(rep, &marks, json_string(result, "message"));
    const cJSON *item;
    cJSON_ArrayForEach (item, json_get(result, "flags")) {
        const char *code = json_string(item, "code"), *message = json_string(item, "message");
        if (text_equal(code, result_flag_names[FLAG_UNGUARDED_OUTPUTS]))
            continue;
        char *text = text_format("%s: %s", code ? code : "flag", message ? message : "");
        add_note(rep, &marks, text);
        free(text);
    }
    cJSON_ArrayForEach (item, json_get(result, "rules"))
        add_note(rep, &marks, cJSON_GetStringValue(item));
    table_add(&rep->table, marks.data);
    free(marks.data);
}

/* Empty where the value is absent, or is zero because it does not apply. */
static void add_number(text_table *table, double value, const char *unit)
{
    char cell[48] = "";
    if (value > 0)
        snprintf(cell, sizeof cell, "%.*f%s", (int)fmin(fmax(2 - floor(log10(value)), 0), 6), value,
                 unit);
    table_add(table, cell);
}

static void add_time_cells(text_table *table, const cJSON *result)
{
    const double median = json_number(result, "median_ns", NAN);
    const double reach = fmax(json_number(result, "ci_high_ns", NAN) - median,
                              median - json_number(result, "ci_low_ns", NAN));
    table_add(table, result_value_text(result).text);
    char interval[32] = "";
    if (isfinite(reach / median))
        snprintf(interval, sizeof interval, "±%.2f%%", 100 * reach / median);
    table_add(table, interval);
}

static void add_count(text_table *table, size_t from, size_t to)
{
    char cell[48] = "";
    if (from)
        snprintf(cell, sizeof cell, from == to ? "%zu" : "%zu-%zu", from, to);
    table_add(table, cell);
}

static void add_rate_cells(text_table *table, const cJSON *result)
{
    add_number(table, json_number(result, "tb_per_s", 0), "");
    add_number(table, json_number(result, "tflop_per_s", 0), "");
    add_number(table, 100 * json_number(result, "share_of_limit", 0), "%");
}

static void add_row(report *rep, const report_row *row)
{
    const cJSON *result = row->result->detail;
    char *params = case_params_text(result), *summary = result_summary(result);
    const char *verdict = json_string(result, "verdict");
    table_add(&rep->table, json_string(result, "operator"));
    table_add(&rep->table, json_string(result, "impl"));
    table_add(&rep->table, params);
    table_add(&rep->table, json_string(result, "timing"));
    table_add(&rep->table, json_string(result, "metric"));
    add_count(&rep->table, row->best_place, row->worst_place);
    add_time_cells(&rep->table, result);
    if (row->is_baseline)
        table_add(&rep->table, "baseline");
    else
        add_number(&rep->table, row->speedup, "×");
    add_count(&rep->table, row->rounds, row->rounds);
    add_rate_cells(&rep->table, result);
    const double peak_bytes = json_number(result, "peak_memory_bytes", NAN);
    table_add(&rep->table, isnan(peak_bytes) ? "" : quantity_text(peak_bytes, "bytes").text);
    table_add(&rep->table, verdict ? verdict : summary);
    add_notes_cell(rep, result);
    free(params);
    free(summary);
}

static void add_waiting_rows(report *rep)
{
    const bench_result *results = rep->waiting.items;
    const size_t count = rep->waiting.count;
    speedup_match *matches = speedup_match_all(results, count, NULL);
    bool *is_baseline = alloc_zeroed(count + 1, sizeof *is_baseline);
    for (size_t i = 0; i < count; i++) {
        if (matches[i].result)
            is_baseline[matches[i].result - results] = true;
    }
    for (size_t i = 0; i < count; i++)
        add_row(rep, &(report_row){.result = &results[i],
                                   .speedup = result_speedup(&results[i], matches[i].result),
                                   .is_baseline = is_baseline[i]});
    free(is_baseline);
    free(matches);
    result_list_free(&rep->waiting);
}

/* The text may quote what a kernel printed, which must not send control codes to the terminal. */
static void print_line(const char *text)
{
    for (const char *at = text; *at; at++) {
        if (*at == '\n')
            printf("\n    ");
        else
            putchar((unsigned char)*at < ' ' ? ' ' : *at);
    }
    putchar('\n');
}

static void print_device(report *rep)
{
    if (!rep->device)
        return;
    printf("\n%s\n", rep->device);
    add_waiting_rows(rep);
    table_print(&rep->table);
    if (rep->notes->child)
        putchar('\n');
    while (rep->notes->child) {
        printf("[%d] ", rep->notes->child->valueint);
        print_line(rep->notes->child->string);
        cJSON_DeleteItemFromArray(rep->notes, 0);
    }
    if (rep->outcomes.count)
        putchar('\n');
    for (size_t i = 0; i < rep->outcomes.count; i++)
        print_line(rep->outcomes.items[i]);
    strv_free(&rep->outcomes);
    free(rep->device);
    rep->device = NULL;
}

static void count_result(report *rep, result_outcome outcome)
{
    const outcome_kind kind = outcome_kind_of(outcome);
    rep->good += kind == OUTCOME_GOOD;
    rep->failed += kind == OUTCOME_BAD && outcome.status == STATUS_MEASURED;
    rep->errors += kind == OUTCOME_BAD && outcome.status != STATUS_MEASURED;
    rep->skipped += kind == OUTCOME_NONE;
}

static void print_json(const cJSON *value)
{
    char *line = json_print(value);
    puts(line);
    fflush(stdout);
    free(line);
}

static void use_device_of(report *rep, const cJSON *result)
{
    const char *model = json_string(result, "device"), *id = json_string(result, "device_id");
    char *device = text_format("%s (%s)", model ? model : "unknown device", id ? id : "no id");
    if (!text_equal(device, rep->device))
        print_device(rep);
    free(rep->device);
    rep->device = device;
}

void report_add(report *rep, const cJSON *result)
{
    count_result(rep, result_read(result).outcome);
    if (rep->as_json) {
        print_json(result);
        return;
    }
    use_device_of(rep, result);
    result_list_add(&rep->waiting, json_copy(result));
}

/* What the impls of a shape have in common. */
static cJSON *describe_shape(const bench_result *result)
{
    series_key key = result->key;
    key.impl = NULL;
    cJSON *shape = cJSON_CreateObject();
    series_key_write(&key, shape);
    return shape;
}

static void print_shape_json(const report_row *rows, size_t count, shape_outcome outcome)
{
    cJSON *shape = describe_shape(rows[0].result);
    json_set_string(shape, "outcome", outcome_names[outcome]);
    json_set_string(shape, "winner", outcome == SHAPE_WINNER ? rows[0].result->key.impl : NULL);
    for (const report_row *row = rows; row < rows + count; row++) {
        cJSON *impl = json_append(json_array_at(shape, "impls"), cJSON_CreateObject());
        json_set_string(impl, "impl", row->result->key.impl);
        if (row->best_place) {
            json_set_integer(impl, "best_place", (int64_t)row->best_place);
            json_set_integer(impl, "worst_place", (int64_t)row->worst_place);
            json_set_number(impl, "speedup", row->speedup);
        }
        json_set_integer(impl, "rounds", (int64_t)row->rounds);
        json_set(impl, "result", json_copy(row->result->detail));
        if (row->is_baseline)
            json_set_string(shape, "baseline", row->result->key.impl);
    }
    print_json(shape);
    cJSON_Delete(shape);
}

static void add_outcome_line(report *rep, const report_row *rows, size_t count,
                             shape_outcome outcome)
{
    cJSON *shape = describe_shape(rows[0].result);
    char *label = case_label(shape);
    const series_key *key = &rows[0].result->key;
    text_buffer line = {0};
    const char *measure = key->metric ? key->metric : key->timing;
    text_appendf(&line, "%s", label);
    if (measure && *measure)
        text_appendf(&line, " (%s)", measure);
    text_appendf(&line, ": %s", outcome_names[outcome]);
    for (size_t i = 0; i < count && rows[i].best_place == 1; i++)
        text_appendf(&line, "%s %s", i ? "," : ":",
                     rows[i].result->key.impl ? rows[i].result->key.impl : "");
    strv_add(&rep->outcomes, line.data);
    free(line.data);
    free(label);
    cJSON_Delete(shape);
}

void report_add_shape(report *rep, const report_row *rows, size_t count, shape_outcome outcome)
{
    rep->shapes[outcome]++;
    for (size_t i = 0; i < count; i++)
        count_result(rep, rows[i].result->outcome);
    if (rep->as_json) {
        print_shape_json(rows, count, outcome);
        return;
    }
    use_device_of(rep, rows[0].result->detail);
    for (size_t i = 0; i < count; i++)
        add_row(rep, &rows[i]);
    if (outcome != SHAPE_UNRANKED)
        add_outcome_line(rep, rows, count, outcome);
}

exit_status report_finish(report *rep)
{
    print_device(rep);
    fflush(stdout);
    fprintf(stderr, "\n%zu good, %zu with a failed verdict, %zu with an error, %zu skipped\n",
            rep->good, rep->failed, rep->errors, rep->skipped);
    const size_t *shapes = rep->shapes;
    const bool nothing_to_rank = shapes[SHAPE_UNRANKED] && !shapes[SHAPE_WINNER] &&
                                 !shapes[SHAPE_TIE] && !shapes[SHAPE_UNDECIDED];
    if (nothing_to_rank)
        fprintf(stderr, "Nothing was ranked: no shape has two impls with good results.\n");
    exit_status status = rep->good > 0 && !nothing_to_rank && !shapes[SHAPE_UNDECIDED]
                             ? EXIT_FINE
                             : EXIT_INCONCLUSIVE;
    if (rep->failed + rep->errors > 0)
        status = EXIT_FAILED;
    cJSON_Delete(rep->notes);
    free(rep);
    return status;
}
