#include "cli/table.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/text.h"

void table_add(text_table *table, const char *cell)
{
    char *copy = text_dup(cell ? cell : "");
    for (char *at = copy; *at; at++) {
        if ((unsigned char)*at < ' ')
            *at = ' ';
    }
    table->cells =
        (char **)alloc_grow((void *)table->cells, table->count, &table->capacity, sizeof(char *));
    table->cells[table->count++] = copy;
}

static int width_of(const char *text)
{
    int width = 0;
    for (; *text; text++)
        width += (*text & 0xC0) != 0x80;
    return width;
}

/* NULL cells print the titles. */
static void print_row(const text_table *table, char *const *cells, const int *widths)
{
    int pending = 0; /* spaces, held back so that no line ends in them */
    for (size_t i = 0; i < table->column_count; i++) {
        if (widths[i] == 0)
            continue;
        const char *text = cells ? cells[i] : table->columns[i].title;
        const int slack = widths[i] - width_of(text), before = table->columns[i].right ? slack : 0;
        pending += before;
        if (*text) {
            printf("%*s%s", pending, "", text);
            pending = 0;
        }
        pending += slack - before + 2;
    }
    printf("\n");
}

void table_print(text_table *table)
{
    int *widths = alloc_zeroed(table->column_count, sizeof *widths);
    for (size_t i = 0; i < table->count; i++) {
        const size_t column = i % table->column_count;
        const int width = width_of(table->cells[i]), title = width_of(table->columns[column].title);
        if (width > widths[column])
            widths[column] = width > title ? width : title;
    }
    if (table->count > 0)
        print_row(table, NULL, widths);
    for (size_t i = 0; i + table->column_count <= table->count; i += table->column_count)
        print_row(table, &table->cells[i], widths);
    for (size_t i = 0; i < table->count; i++)
        free(table->cells[i]);
    free((void *)table->cells);
    free(widths);
    *table = (text_table){.columns = table->columns, .column_count = table->column_count};
}
