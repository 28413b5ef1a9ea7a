/* units.h: what the spelling of a unit, or the name of a measure, says for certain. */
#pragma once

#include <stdbool.h>

/* Nanoseconds in one "ms", "usecond" or "ns/iter"; 0 for what is no time, and for NULL. */
double unit_in_ns(const char *unit);

/* "lower" for times and amounts used, "higher" for rates and speed-ups, else NULL. */
const char *unit_better(const char *unit);

/* The unit that a name such as "latency_ms", "Memory (MB)" or "Total Bytes" spells out, or NULL.
 * The caller frees it. */
char *unit_in_name(const char *name);

/* Where the unit of "1.5 ms" or "2x" begins, or NULL. */
const char *unit_after_number(const char *cell);

/* Whether such a unit shows that a column holds measurements. Only times and rates do, since an
 * impl or a param may well be called "split_s" or "persistent_blocks". Accepts NULL. */
bool unit_marks_figures(const char *unit);
