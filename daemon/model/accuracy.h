/* accuracy.h: a result's checked outputs, how much of its tolerance it uses, and when a rise in
 * that share is worth reporting. Alerts and comparisons share this rule. Pure. */
#pragma once

#include "base/json.h"

/* The limits on an output's error. One that does not apply is infinite. */
typedef struct {
    double rtol, atol, norm;
} output_bounds;

/* A few sums over a reference's output, which tell whether two references computed the same. */
typedef struct {
    bool is_known;
    double elements, norm, sum_a, sum_b;
} reference_sketch;

/* One entry of `accuracy.outputs`, which the pointers borrow from. */
typedef struct {
    bool exists;
    const char *name;
    bool passed;
    double max_abs_error, norm_error; /* NaN where unknown */
    output_bounds bounds;
    const cJSON *tolerance; /* the bounds as the result gives them */
    reference_sketch reference;
} checked_output;

/* Both take a result's `accuracy` object, or NULL. An output that does not exist has no bounds. */
checked_output accuracy_output_at(const cJSON *accuracy, int index);
checked_output accuracy_output_named(const cJSON *accuracy, const char *name);

/* The largest share of its tolerance that a result's `accuracy` object shows, over the whole
 * result and each output. 1 is the limit. NaN where it is unknown, as for NULL. */
double accuracy_tolerance_used(const cJSON *accuracy);

/* Whether `after` is over half of the tolerance and at least three times `before`. False where
 * either share is NaN. The caller checks that the case still passes. */
bool accuracy_has_worsened(double before, double after);
