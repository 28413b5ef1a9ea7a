/* case.h: a case is a JSON object that needs neither its suite nor the catalog, so that it can be
 * stored and run later:
 *
 *   operator, impl, params        with the params resolved and sorted
 *   identity                      what its series is known by: see catalog_identity()
 *   settings                      as the runner's protocol has them
 *   timeout_s, prepare_timeout_s
 *   baseline                      the impl that speed-ups refer to, if the suite names one
 *   min_change                    the least change that matters, as a fraction, if one is set
 *   rules                         the `why` of each rule that touched it, if any did
 *   unsupported                   if the device lacks the impl, the message for its skip
 *   paths                         the benchmark's, if it has any
 *   pair                          in a paired run, what its sides and attempts share
 *   seed                          the run's, from which checks draw their inputs
 *   repeat_command, profile_command
 *
 * A script is one case, which has its name for an operator and its benchmark under `script`. Once
 * it has run, each of its results is a case with `timing`, any `metric`, `unit` and `better`, and
 * `reported`, which is false where the script no longer gives it. */
#pragma once

#include "base/text.h"
#include "model/case.h"

#define CASE_SCRIPT_TIMING "script" /* of a script's own errors and skips */

bool case_is_script(const cJSON *definition);

/* Copies to a result what only its case knows: `min_change`, `seed`, the commands that repeat it,
 * and a script's name and metric. */
void case_annotate(const cJSON *definition, cJSON *result);

/* Both take a case or a result, and the caller frees the text. */
char *case_label(const cJSON *definition);       /* "gdn_decode/tuned batch=16 layout=vk" */
char *case_params_text(const cJSON *definition); /* "batch=16 layout=vk" */

/* Whether every word of the filter holds; NULL and "" match all. `KEY=VALUE` must equal a param,
 * `operator` or `impl`; any other word must occur in the label. Letter case does not matter. */
bool case_matches(const cJSON *definition, const char *filter);

/* The timing method that it asks for on a device of this kind. */
typedef struct {
    char text[128];
} timing_name;
timing_name case_timing(const cJSON *definition, const char *kind);

/* Equal for the two sides of a case in a paired run, and for a script and all the cases that it
 * reported. The caller frees it. */
char *case_pairing_key(const cJSON *definition, const char *device_kind);
