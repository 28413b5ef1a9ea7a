/* case.h: a case is a JSON object that needs neither its suite nor the catalog, so that it can be
 * stored and run later:
 *
 *   operator, impl, params        with the params resolved and sorted
 *   identity                      what its series is known by: see catalog_identity()
 *   settings                      as the runner's protocol has them
 *   timeout_s, prepare_timeout_s
 *   baseline                      the impl that speed-ups refer to, if the suite names one
 *   plugins                       for a baseline with rivals in other plug-ins, the indices of
 *                                 its own
 *   reference_plugins             see catalog_reference_plugins()
 *   min_change                    the minimum change that matters, as a fraction, if one is set
 *   rules                         the `why` of each rule that matched it, if any did
 *   unsupported                   if the device lacks the impl, the message for its skip
 *   paths                         the benchmark's, if it has any
 *   pair                          in a paired run, what its sides and attempts share
 *   seed                          the run's, from which checks generate their inputs
 *   own_seed                      true if the runner is to pick a new one in its place
 *   repeat_command, profile_command
 *
 * A script is one case, which has its name for an operator and its benchmark under `script`. Once
 * it has run, each of its results is a case with `timing`, any `metric`, `unit` and `better`, and
 * `reported`, which is false where the script no longer gives it.
 *
 * Where a script's timing helpers are taken over, its case may have `only_calls`, and each of its
 * results has `call`: the call's `id` and, in a paired run, a sketch of its `outputs`. */
#pragma once

#include "base/filter.h"
#include "base/text.h"
#include "model/case.h"
#include "util/strmap.h"

#define CASE_SCRIPT_TIMING "script" /* of a script's own errors and skips */

#define CASE_TAKEOVER_NOTICE                                                                       \
    "kbenchd replaces the script's timer, so the times that the script prints or saves are "       \
    "kbenchd's. On a GPU they exclude launch overhead. The script gets 9999 ms or more for a "     \
    "call that kbenchd leaves out."

bool case_is_script(const cJSON *definition);
bool cases_take_over_timers(const cJSON *cases); /* whether any in the array is a `script` */

/* Copies to a result what only its case knows: `min_change`, `seed`, the commands that repeat it,
 * and a script's name and metric. */
void case_annotate(const cJSON *definition, cJSON *result);

/* The timing method that it asks for on a device of this kind. */
typedef struct {
    char text[128];
} timing_name;
timing_name case_timing(const cJSON *definition, const char *kind);

/* Equal for the two sides of a case in a paired run, and for a script and all the cases that it
 * reported, except that each timed call has its own. The caller frees it. */
char *case_pairing_key(const cJSON *definition, const char *device_kind);

/* The cases that an array of such keys stands for. The key of a script's call selects that script,
 * with only that call. */
typedef struct {
    strmap whole;
    cJSON *calls; /* an array of ids under the key of each script */
} case_selection;

case_selection case_selection_read(const cJSON *keys); /* accepts NULL */
void case_selection_free(case_selection *selection);

/* `*only_calls` is borrowed from the selection, and NULL where the whole case is selected. */
bool case_is_selected(const case_selection *selection, const cJSON *definition,
                      const char *device_kind, const cJSON **only_calls);
