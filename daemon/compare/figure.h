/* figure.h: a result's outcome and figure, whatever its metric. Each accepts NULL, for absent. */
#pragma once

#include "base/json.h"
#include "base/text.h"

typedef enum { OUTCOME_GOOD, OUTCOME_BAD, OUTCOME_NONE } outcome_kind; /* none: skipped or absent */

outcome_kind figure_outcome(const cJSON *result);
outcome_kind figure_outcome_of(const char *status, const char *verdict);

double figure_value(const cJSON *result); /* NaN where there is none */
bool figure_higher_is_better(const cJSON *result);

/* The standard error that the 95% interval stands for, in the figure's unit; or NaN. */
double figure_standard_error(const cJSON *result);

/* The logarithm of how many times worse `after` is; NaN unless both are above zero. */
double figure_worsening(double before, double after, bool higher_is_better);

/* Adds copies of those of `keys` that `from` has. They are string constants, and end with NULL. */
void figure_copy_fields(cJSON *to, const cJSON *from, const char *const *keys);

/* Equal for results that agree in the params and in these fields. The caller frees it. */
char *figure_key(const cJSON *result, const char *const *fields);

/* The bottom of the larger figure's interval over the top of the other's; NaN without both. */
double figure_gap_between_intervals(const cJSON *smaller, const cJSON *larger);

/* A copy of a field that the store may have left as raw JSON; NULL where it is absent. */
cJSON *figure_part(const cJSON *result, const char *key);
