/* causes.h: the rules that say why a call got slower, as docs/reference/explain.md lists them.
 * Pure. */
#pragma once

#include "compare/evidence.h"

typedef struct {
    const char *cause;
    char *sentence;
    const char *what; /* the number that shows it */
    double base, head;
    double cost_ns; /* an estimated upper bound on its cost; NaN if unknown */
} found_cause;

enum { MAX_CAUSES = 3 };

/* Fills in the causes, likeliest first, and returns their number. The caller frees each
 * sentence. */
size_t causes_find(const evidence *seen, found_cause found[MAX_CAUSES]);
