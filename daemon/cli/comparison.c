#include "cli/comparison.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "cli/table.h"
#include "suite/case.h"
#include "util/jsonc.h"

enum { CASES_ON_A_SCREEN = 40 };

bool comparison_check_format(const char *format, kb_error *err)
{
    static const char *const formats[] = {"table", "markdown", "csv", "json", NULL};
    cJSON *node = cJSON_CreateString(format);
    const bool known = jsonc_check_choice(NULL, node, "format", formats, err);
    cJSON_Delete(node);
    return known;
}

/* A file's text must not move the cursor or start a line of its own. */
static void add_cell(text_table *table, char *text)
{
    for (char *at = text; at && *at; at++) {
        if ((unsigned char)*at < ' ')
            *at = ' ';
    }
    table_add(table, text);
    free(text);
}

static void print_cases(const cJSON *items, bool all)
{
    static const table_column columns[] = {{"change", false}, {"case", false}, {"metric", false},
                                           {"device", false}, {"base", true},  {"head", true},
                                           {"by", true},      {"why", false}};
    text_table table = {.columns = columns, .column_count = COUNT_OF(columns)};
    all = all || cJSON_GetArraySize(items) <= CASES_ON_A_SCREEN;
    const cJSON *item;
    cJSON_ArrayForEach (item, items) {
        if (!all && !compare_item_is_notable(item))
            continue;
        table_add(&table, json_string(item, "change"));
        add_cell(&table, case_label(item));
        add_cell(&table, text_dup(json_string(item, "metric")));
        add_cell(&table, text_dup(json_string(item, "device")));
        add_cell(&table, compare_side_text(item, "base"));
        add_cell(&table, compare_side_text(item, "head"));
        add_cell(&table, compare_ratio_text(item));
        add_cell(&table, compare_why_text(item));
    }
    if (table.count) {
        table_print(&table);
        puts("");
    }
}

static void print_table(const cJSON *report, bool all)
{
    print_cases(json_get(report, "items"), all);
    char *counts = compare_counts_text(report);
    puts(counts);
    free(counts);
    const cJSON *line, *reasons = json_get(report, "reasons");
    cJSON_ArrayForEach (line, json_get(report, "notes"))
        printf("Note: %s.\n", line->valuestring);
    printf("gate: %s", json_string(report, "gate"));
    cJSON_ArrayForEach (line, reasons)
        printf("%s%s%s", line == reasons->child ? " (" : "; ", line->valuestring,
               line->next ? "" : ")");
    puts("");
}

exit_status comparison_print(const cJSON *report, const comparison_style *style)
{
    const char *gate = json_string(report, "gate");
    if (!gate)
        return cli_fail(&(kb_error){ERROR_INVALID, "the reply is not a comparison"});
    if (text_equal(style->format, "table")) {
        print_table(report, style->all);
    } else {
        const bool json = text_equal(style->format, "json");
        char *text = json                               ? json_print(report)
                     : text_equal(style->format, "csv") ? compare_csv(report)
                                                        : compare_markdown(report, style->markdown);
        printf("%s%s", text, json ? "\n" : "");
        free(text);
    }
    return text_equal(gate, "pass")   ? EXIT_FINE
           : text_equal(gate, "fail") ? EXIT_FAILED
                                      : EXIT_INCONCLUSIVE;
}
