/* run_output.h: gathers what child processes print, and adds it to a run's log in few writes.
 * One thread uses one. Start from {.db}; end with run_output_flush(). */
#pragma once

#include "base/text.h"
#include "store/store.h"

typedef struct {
    store *db;
    int64_t run; /* with 0, lines are dropped */
    text_buffer waiting;
    int64_t burst_start_ns, burst_lines;
} run_output;

void run_output_add_line(void *context, const char *line);
void run_output_flush(run_output *output);
void run_output_switch(run_output *output, int64_t run); /* flushes first */
