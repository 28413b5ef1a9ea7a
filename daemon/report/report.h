/* report.h: a comparison as the API's JSON, and that JSON as Markdown, JUnit XML or CSV. Those need
 * nothing but the JSON, so a client words a service's reply as the service would. The caller frees
 * what each returns. */
#pragma once

#include "base/error.h"
#include "compare/compare.h"

/* Which cases to list. The gate and the counts always cover them all. */
typedef struct {
    unsigned changes;   /* a bit for each compare_change; 0 for all */
    const char *filter; /* as for case_matches() */
    size_t skip, limit; /* a limit of 0 is none */
} compare_view;

/* Reads a list such as "regressed,broken". */
bool compare_parse_changes(const char *list, unsigned *changes, kb_error *err);

/* Reads "2%" or "0.02". */
bool compare_parse_min_change(const char *text, double *share, kb_error *err);

/* `gate`, `reasons`, `geomean_ratio`, `counts` and so on, `items`, and their `total`. */
cJSON *compare_json(const comparison *compared, const compare_view *view);

bool compare_item_is_notable(const cJSON *item);
char *compare_side_text(const cJSON *item, const char *side); /* "15.2 µs", "crash", "absent" */
char *compare_ratio_text(const cJSON *item);                  /* "+3.1%", "5.02×" or "" */
char *compare_why_text(const cJSON *item);                    /* its cause, note and differences */
char *compare_counts_text(const cJSON *report);

/* GitHub refuses a comment of more than 65,536 characters; this leaves room to add to it. */
enum { MARKDOWN_DEFAULT_BYTES = 60000, MARKDOWN_MIN_BYTES = 4000, MARKDOWN_MAX_BYTES = 1000000 };

typedef struct {
    size_t max_bytes; /* 0 for the default */
    const char *link; /* an address of the whole comparison, or NULL */
} markdown_options;

char *compare_markdown(const cJSON *report, markdown_options options);
char *compare_junit(const cJSON *report);
char *compare_csv(const cJSON *report);
