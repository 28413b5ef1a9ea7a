/* causes.h: the rules that say why a call got slower, as docs/reference/explain.md lists them.
 * Pure. */
#pragma once

#include "compare/evidence.h"

typedef struct {
    const char *cause;
    char *sentence;
    const char *what; /* the figure that shows it */
    double base, head;
    double cost_ns; /* about the most that it can have cost; NaN where nothing measures that */
} found_cause;

enum { MAX_CAUSES = 3 };

/* Gives their number, and the likeliest first. The caller frees each sentence. */
size_t causes_find(const evidence *seen, found_cause found[MAX_CAUSES]);
