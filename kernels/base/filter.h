/* filter.h: the one syntax of a filter (docs/reference/cli.md). Its words must all hold. KEY=VALUE
 * must equal a param, `operator` or `impl`, and any other word must occur in the text that names
 * the case. The runner has it too, for the cases of a script, which are known only as it runs. */
#pragma once

#include "base/json.h"

#define FILTER_SEPARATORS " \t\n"

bool filter_word_is_pair(const char *word);

/* For such a word. Numbers are compared by value, and letter case does not matter. */
bool filter_pair_holds(const char *word, const char *operator_name, const char *impl,
                       const cJSON *params);

/* Both take a case or a result, and the caller frees the text. */
char *case_label(const cJSON *definition);       /* "gdn_decode/tuned batch=16 layout=vk" */
char *case_params_text(const cJSON *definition); /* "batch=16 layout=vk" */

/* Whether every word of the filter holds; NULL and "" match all. `KEY=VALUE` must equal a param,
 * `operator` or `impl`; any other word must occur in the label. Letter case does not matter. */
bool case_matches(const cJSON *definition, const char *filter);
