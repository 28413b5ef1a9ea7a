/* report.h: results on stdout, as a table or as JSON Lines, and the exit status that they earn. */
#pragma once

#include "base/json.h"
#include "cli/command.h"

typedef struct report report;

report *report_new(bool as_json);

/* A JSON line is printed at once; a table waits for report_finish(), which sizes its columns. */
void report_add(report *rep, const cJSON *result);

/* Prints what is left, and the counts on stderr. Frees the report. */
exit_status report_finish(report *rep);
