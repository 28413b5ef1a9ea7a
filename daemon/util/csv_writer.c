#include "util/csv_writer.h"

#include <stdlib.h>
#include <string.h>

static void write_text(text_buffer *out, const char *text)
{
    const char first = text[strspn(text, " ")];
    const bool formula = first && strchr("=+-@\t\r\n", first);
    /* Where the comma is the decimal mark, spreadsheets split on semicolons. */
    if (!formula && !strpbrk(text, ",;\"\t\r\n")) {
        text_append(out, text, strlen(text));
        return;
    }
    text_appendf(out, "\"%s", formula ? "'" : "");
    for (; *text; text++)
        text_append(out, *text == '"' ? "\"\"" : text, *text == '"' ? 2 : 1);
    text_append(out, "\"", 1);
}

static const cJSON *cell_of(const cJSON *row, const char *column)
{
    char *path = text_dup(column), *rest = path;
    for (const char *key; (key = strsep(&rest, "."));)
        row = json_get(row, key);
    free(path);
    return row;
}

void csv_write_header(text_buffer *out, const char *const *columns)
{
    for (; *columns; columns++)
        text_appendf(out, "%s%s", *columns, columns[1] ? "," : "\r\n");
}

void csv_write_row(text_buffer *out, const char *const *columns, const cJSON *row)
{
    for (; *columns; columns++) {
        const cJSON *cell = cell_of(row, *columns);
        if (cJSON_IsString(cell)) {
            write_text(out, cell->valuestring);
        } else if (cell && !cJSON_IsNull(cell)) {
            char *json = json_print(cell);
            if (cJSON_IsNumber(cell))
                text_append(out, json, strlen(json));
            else
                write_text(out, json);
            free(json);
        }
        text_appendf(out, "%s", columns[1] ? "," : "\r\n");
    }
}
