/* comparison.h: a comparison's JSON on stdout, and the exit status that its gate earns. */
#pragma once

#include "cli/command.h"
#include "report/report.h"

typedef struct {
    const char *format; /* table, markdown, csv or json */
    bool all;           /* the table lists unchanged cases however many they are */
    markdown_options markdown;
} comparison_style;

bool comparison_check_format(const char *format, kb_error *err);
exit_status comparison_print(const cJSON *report, const comparison_style *style);
