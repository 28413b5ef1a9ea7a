/* against.h: `kbenchd run --against REF`: results measured here, beside a service's. */
#pragma once

#include "base/json.h"
#include "cli/command.h"
#include "model/result.h"

typedef struct {
    result_list results; /* oldest first */
    char *label;
    bool is_partial; /* they are of filtered runs only */
} service_results;

/* The results of the suite's finished runs at the newest wholly measured commit of the branch
 * `ref`, or else at the commit `ref`. `url` may be NULL. Call against_free() either way. */
bool against_fetch(service_results *base, const char *url, const char *project, const char *suite,
                   const char *ref, kb_error *err);
void against_free(service_results *base);

/* Prints the comparison, and gives its gate as an exit status. `filter` may be NULL. */
exit_status against_report(const service_results *base, result_list head, const char *filter,
                           bool as_json);
