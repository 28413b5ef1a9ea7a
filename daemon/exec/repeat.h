/* repeat.h: the commands that measure a case again, by itself and under Nsight Compute. */
#pragma once

#include "device/device.h"

typedef struct {
    const char *suite;              /* its name, or the path that it was given by */
    const char *commit;             /* to check out first; or NULL */
    const char *after_checkout;     /* a line for a shell; or NULL */
    const char *const *options;     /* more words for `kbenchd run`; or NULL */
    const char *const *script_args; /* and for the script that stands in for a suite; or NULL */
    const config *cfg;
    const char *project;
    int64_t seed;   /* the run's */
    bool own_seeds; /* no other run needs its inputs, so each case saves a check by picking its own
                     */
} repeat_origin;

/* Sets `seed` and `repeat_command` on each case of the array and, for an operator on a GPU,
 * `profile_command`. */
void repeat_add_commands(cJSON *cases, const repeat_origin *origin, const device_info *dev);

/* Puts the result's `failing_seed`, or else its `seed`, into its `repeat_command`. */
void repeat_update_seed(cJSON *result);
