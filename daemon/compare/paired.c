#include "compare/paired.h"

#include <stdlib.h>

static int by_series(const void *wanted, const void *item)
{
    const int64_t a = *(const int64_t *)wanted, b = ((const paired_case *)item)->series;
    return (a > b) - (a < b);
}

const paired_case *paired_find(const paired_cases *cases, int64_t series)
{
    return cases->count
               ? bsearch(&series, cases->items, cases->count, sizeof *cases->items, by_series)
               : NULL;
}
