#include "cli/report.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "cli/table.h"
#include "exec/result.h"
#include "model/result.h"
#include "suite/case.h"

static const table_column columns[] = {
    {"operator", false}, {"impl", false},    {"params", false}, {"timing", false},
    {"metric", false},   {"median", true},   {"95% CI", true},  {"TB/s", true},
    {"TFLOP/s", true},   {"of limit", true}, {"result", false}, {"notes", false},
};

struct report {
    bool as_json;
    char *device; /* the heading of the rows that are waiting */
    text_table table;
    cJSON *notes; /* each text once, with its number */
    size_t good, failed, errors, skipped;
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

/* Empty where the figure is absent, or is zero because it does not apply. */
static void add_figure(text_table *table, double value, const char *unit)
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
    table_add(table, result_figure_text(result).text);
    char interval[32] = "";
    if (isfinite(reach / median))
        snprintf(interval, sizeof interval, "±%.2f%%", 100 * reach / median);
    table_add(table, interval);
    add_figure(table, json_number(result, "tb_per_s", 0), "");
    add_figure(table, json_number(result, "tflop_per_s", 0), "");
    add_figure(table, 100 * json_number(result, "share_of_limit", 0), "%");
}

static void add_row(report *rep, const cJSON *result)
{
    char *params = case_params_text(result), *summary = result_summary(result);
    const char *verdict = json_string(result, "verdict");
    table_add(&rep->table, json_string(result, "operator"));
    table_add(&rep->table, json_string(result, "impl"));
    table_add(&rep->table, params);
    table_add(&rep->table, json_string(result, "timing"));
    table_add(&rep->table, json_string(result, "metric"));
    add_time_cells(&rep->table, result);
    table_add(&rep->table, verdict ? verdict : summary);
    add_notes_cell(rep, result);
    free(params);
    free(summary);
}

/* A note may quote what a kernel printed, which must not steer the terminal. */
static void print_note(const cJSON *note)
{
    printf("[%d] ", note->valueint);
    for (const char *at = note->string; *at; at++) {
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
    table_print(&rep->table);
    if (rep->notes->child)
        putchar('\n');
    while (rep->notes->child) {
        print_note(rep->notes->child);
        cJSON_DeleteItemFromArray(rep->notes, 0);
    }
    free(rep->device);
    rep->device = NULL;
}

void report_add(report *rep, const cJSON *result)
{
    const result_outcome outcome = result_read(result).outcome;
    const outcome_kind kind = outcome_kind_of(outcome);
    rep->good += kind == OUTCOME_GOOD;
    rep->failed += kind == OUTCOME_BAD && outcome.status == STATUS_MEASURED;
    rep->errors += kind == OUTCOME_BAD && outcome.status != STATUS_MEASURED;
    rep->skipped += kind == OUTCOME_NONE;
    if (rep->as_json) {
        char *line = json_print(result);
        puts(line);
        fflush(stdout);
        free(line);
        return;
    }
    const char *model = json_string(result, "device"), *id = json_string(result, "device_id");
    char *device = text_format("%s (%s)", model ? model : "unknown device", id ? id : "no id");
    if (!text_equal(device, rep->device))
        print_device(rep);
    free(rep->device);
    rep->device = device;
    add_row(rep, result);
}

exit_status report_finish(report *rep)
{
    print_device(rep);
    fflush(stdout);
    fprintf(stderr, "\n%zu good, %zu with a failed verdict, %zu with an error, %zu skipped\n",
            rep->good, rep->failed, rep->errors, rep->skipped);
    exit_status status = rep->good > 0 ? EXIT_FINE : EXIT_INCONCLUSIVE;
    if (rep->failed + rep->errors > 0)
        status = EXIT_FAILED;
    cJSON_Delete(rep->notes);
    free(rep);
    return status;
}
