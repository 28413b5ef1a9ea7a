/* report.h: results on stdout, as a table or as JSON Lines, and the exit status that they earn. */
#pragma once

#include "base/json.h"
#include "cli/command.h"
#include "model/result.h"

typedef struct report report;

report *report_new(bool as_json);

/* A JSON line is printed at once; a table waits for report_finish(), which sizes its columns. */
void report_add(report *rep, const cJSON *result);

typedef struct {
    const bench_result *result;
    size_t best_place, worst_place; /* `best_place` is 0 where it has no place */
    size_t rounds;
    double speedup; /* or NaN */
    bool is_baseline;
} report_row;

typedef enum { SHAPE_UNRANKED, SHAPE_WINNER, SHAPE_TIE, SHAPE_UNDECIDED } shape_outcome;

/* For --rank: the impls of one shape, in order. As JSON they are one line. */
void report_add_shape(report *rep, const report_row *rows, size_t count, shape_outcome outcome);

/* Prints what is left, and the counts on stderr. Frees the report. */
exit_status report_finish(report *rep);
