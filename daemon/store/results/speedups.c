#include "store/results/speedups.h"

#include <math.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "model/result.h"
#include "store/db.h"
#include "store/results/points.h"

#define OUTCOME_COLUMNS(point)                                                                     \
    point ".status, " point ".reason, " point ".verdict, " point ".value, " THROTTLED_POINT(point)

enum {
    ORDER_COLUMNS = 4,
    HIGHER_IS_BETTER = ORDER_COLUMNS,
    OWN_OUTCOME,
    BASELINE_OUTCOME = OWN_OUTCOME + 5
};

typedef struct {
    int64_t order[ORDER_COLUMNS]; /* of history; the last is the run */
    size_t column;
    double speedup;
} speedup_cell;

typedef struct {
    speedup_cell *items;
    size_t count, capacity;
} cell_list;

/* From the OUTCOME_COLUMNS that start at `first`. */
static bench_result read_outcome(sqlite3_stmt *row, int first)
{
    return (bench_result){.key.higher_is_better = sqlite3_column_int(row, HIGHER_IS_BETTER),
                          .outcome = outcome_parse(db_column_text(row, first),
                                                   db_column_text(row, first + 1),
                                                   db_column_text(row, first + 2)),
                          .value = sqlite3_column_double(row, first + 3),
                          .throttled = sqlite3_column_int(row, first + 4)};
}

/* Only the runs that have both the case and its baseline. */
static void read_case(store_tx *tx, const cJSON *item, size_t column, size_t most, cell_list *cells)
{
    sqlite3_stmt *query = db_query(
        tx,
        "SELECT p.history_time_ms, p.commit_depth, p.run_time_ms, p.run,"
        " s.better = 'higher', " OUTCOME_COLUMNS("p") ", " OUTCOME_COLUMNS(
            "b") " FROM series s CROSS JOIN projects ON name = s.project"
                 " CROSS JOIN points p ON p.series = s.id AND p.branch = default_branch"
                 " CROSS JOIN runs ON runs.id = p.run CROSS JOIN points b"
                 " ON (b.series, b.branch, b.history_time_ms, b.commit_depth, b.run_time_ms, b.run)"
                 "  = (?2, p.branch, p.history_time_ms, p.commit_depth, p.run_time_ms, p.run)"
                 " WHERE s.id = ?1 AND ?2 <> 0 AND runs.visible"
                 " ORDER BY p.history_time_ms DESC, p.commit_depth DESC, p.run_time_ms DESC LIMIT "
                 "?3",
        db_int(json_integer(item, "series", 0)), db_int(json_integer(item, "baseline_series", 0)),
        db_int((int64_t)most));
    while (db_next(tx, query)) {
        const bench_result own = read_outcome(query, OWN_OUTCOME),
                           baseline = read_outcome(query, BASELINE_OUTCOME);
        speedup_cell cell = {.column = column, .speedup = result_speedup(&own, &baseline)};
        for (int i = 0; i < ORDER_COLUMNS; i++)
            cell.order[i] = sqlite3_column_int64(query, i);
        cells->items = alloc_grow(cells->items, cells->count, &cells->capacity, sizeof cell);
        cells->items[cells->count++] = cell;
    }
}

static int oldest_first(const void *left, const void *right)
{
    const speedup_cell *a = left, *b = right;
    for (int i = 0; i < ORDER_COLUMNS; i++) {
        if (a->order[i] != b->order[i])
            return a->order[i] < b->order[i] ? -1 : 1;
    }
    return 0;
}

static bool starts_run(const cell_list *cells, size_t at)
{
    return at == 0 || oldest_first(&cells->items[at - 1], &cells->items[at]) != 0;
}

store_speedups store_speedups_read(store_tx *tx, const cJSON *cases, size_t max_runs)
{
    store_speedups table = {.runs = cJSON_CreateArray()};
    cell_list cells = {0};
    const cJSON *item;
    cJSON_ArrayForEach (item, cases)
        read_case(tx, item, table.case_count++, max_runs, &cells);
    if (cells.count)
        qsort(cells.items, cells.count, sizeof *cells.items, oldest_first);
    size_t first = cells.count;
    while (first > 0 && table.run_count < max_runs)
        table.run_count += starts_run(&cells, --first);

    table.values = alloc_zeroed(table.run_count * table.case_count + 1, sizeof *table.values);
    for (size_t i = 0; i < table.run_count * table.case_count; i++)
        table.values[i] = NAN;
    for (size_t i = first, rows = 0; i < cells.count; i++) {
        const speedup_cell *cell = &cells.items[i];
        if (starts_run(&cells, i)) {
            rows++;
            cJSON *run = db_first_json(
                tx, db_query(tx,
                             "SELECT id AS run, history_time_ms AS time_ms, time_ms AS run_time_ms,"
                             " commit_id AS [commit] FROM runs WHERE id = ?",
                             db_int(cell->order[ORDER_COLUMNS - 1])));
            json_append(table.runs, run ? run : cJSON_CreateObject());
        }
        table.values[(rows - 1) * table.case_count + cell->column] = cell->speedup;
    }
    free(cells.items);
    return table;
}

void store_speedups_free(store_speedups *table)
{
    cJSON_Delete(table->runs);
    free(table->values);
}
