/* A comparison for a pull request: the verdict, then the worst cases that fit. */
#include "util/markdown.h"

#include <stdlib.h>

#include "report/report.h"
#include "suite/case.h"

enum {
    NAME_BYTES = 200,
    WHY_BYTES = 400,
    SIDE_BYTES = 60,
    MESSAGE_BYTES = 1024,
    ROOM_FOR_THE_END = 200
};

static const char TABLE_HEAD[] = "| | case | device | base | head | change | why |\n"
                                 "|---|---|---|--:|--:|--:|---|\n";

static void append_cell(text_buffer *out, char *text, size_t max_bytes)
{
    markdown_append_code(out, text, max_bytes);
    text_appendf(out, " | ");
    free(text);
}

static char *row_text(const cJSON *item)
{
    text_buffer row = {0};
    const char *change = json_string(item, "change"), *metric = json_string(item, "metric");
    const char *gate = json_string(item, "gate"), *bold = text_equal(gate, "fail") ? "**" : "";
    char *label = case_label(item), *ratio = compare_ratio_text(item),
         *why = compare_why_text(item);
    text_appendf(&row, "| %s%s%s%s | ", bold, change, bold,
                 json_get(item, "accepted")         ? ", accepted"
                 : text_equal(gate, "inconclusive") ? ", inconclusive"
                                                    : "");
    append_cell(&row, metric ? text_format("%s (%s)", label, metric) : text_dup(label), NAME_BYTES);
    append_cell(&row, text_dup(json_string(item, "device")), SIDE_BYTES);
    append_cell(&row, compare_side_text(item, "base"), SIDE_BYTES);
    append_cell(&row, compare_side_text(item, "head"), SIDE_BYTES);
    text_appendf(&row, "%s | ", ratio);
    markdown_append_code(&row, why, WHY_BYTES);
    text_appendf(&row, " |\n");
    free(label);
    free(ratio);
    free(why);
    return text_take(&row);
}

/* Gives the number of rows, and sets `*full` if one more did not fit. */
static size_t append_table(text_buffer *out, const cJSON *report, bool notable, size_t limit_bytes,
                           bool *full)
{
    const char *before = notable ? "\n" : "\n<details><summary>Unchanged cases</summary>\n\n";
    size_t rows = 0;
    const cJSON *item;
    cJSON_ArrayForEach (item, json_get(report, "items")) {
        if (*full || compare_item_is_notable(item) != notable)
            continue;
        const size_t length = out->length;
        char *row = row_text(item);
        text_appendf(out, "%s%s%s", rows ? "" : before, rows ? "" : TABLE_HEAD, row);
        free(row);
        *full = out->length > limit_bytes;
        if (*full)
            out->data[out->length = length] = '\0';
        else
            rows++;
    }
    if (rows && !notable)
        text_appendf(out, "\n</details>\n");
    return rows;
}

static void append_sentences(text_buffer *out, const cJSON *report)
{
    const cJSON *reasons = json_get(report, "reasons"), *notes = json_get(report, "notes"), *line;
    if (cJSON_GetArraySize(reasons) + cJSON_GetArraySize(notes))
        text_appendf(out, "\n");
    cJSON_ArrayForEach (line, reasons)
        text_appendf(out, "- %s\n", line->valuestring);
    cJSON_ArrayForEach (line, notes)
        text_appendf(out, "- %s\n", line->valuestring);
}

static void append_heading(text_buffer *out, const cJSON *report)
{
    char *counts = compare_counts_text(report);
    text_appendf(out, "### Benchmarks: %s\n\n", json_string(report, "gate"));
    const char *base = json_string(json_get(report, "base"), "label");
    const char *head = json_string(json_get(report, "head"), "label");
    if (base && head) {
        markdown_append_code(out, base, NAME_BYTES);
        text_appendf(out, " → ");
        markdown_append_code(out, head, NAME_BYTES);
        text_appendf(out, ": ");
    }
    text_appendf(out, "%s\n", counts);
    append_sentences(out, report);
    if (json_string(report, "message")) {
        text_appendf(out, "\n");
        markdown_append_code(out, json_string(report, "message"), MESSAGE_BYTES);
        text_appendf(out, "\n");
    }
    free(counts);
}

char *compare_markdown(const cJSON *report, markdown_options options)
{
    text_buffer out = {0}, link = {0};
    if (options.link) {
        text_appendf(&link, "\n[The whole comparison](");
        markdown_append_url(&link, options.link);
        text_appendf(&link, ")\n");
    }
    const size_t most = options.max_bytes ? options.max_bytes : MARKDOWN_DEFAULT_BYTES;
    const size_t kept_back = link.length + ROOM_FOR_THE_END;
    const size_t limit_bytes = most > kept_back ? most - kept_back : 0;
    append_heading(&out, report);
    bool full = false;
    size_t rows = append_table(&out, report, true, limit_bytes, &full);
    rows += append_table(&out, report, false, limit_bytes, &full);
    const size_t total = (size_t)json_integer(report, "total", 0);
    if (rows < total)
        text_appendf(&out, "\nThe worst %zu of %zu cases are shown; %zu more did not fit.\n", rows,
                     total, total - rows);
    if (link.length && out.length + link.length <= most)
        text_append(&out, link.data, link.length);
    free(link.data);
    return text_take(&out);
}
