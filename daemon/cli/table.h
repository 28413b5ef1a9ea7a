/* table.h: aligned columns on stdout. A column that is empty in every row is left out. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

typedef struct {
    const char *title;
    bool right; /* aligned to the right, as numbers are */
} table_column;

/* Start from {.columns, .column_count}. */
typedef struct {
    const table_column *columns;
    size_t column_count;
    char **cells;
    size_t count, capacity;
} text_table;

void table_add(text_table *table, const char *cell); /* the next cell, row by row; may be NULL */
void table_print(text_table *table);                 /* and releases the cells */
