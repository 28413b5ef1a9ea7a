/* filter.h: the one syntax of a filter (docs/cli.md). Its words must all hold. KEY=VALUE must equal
 * a param, `operator` or `impl`, and any other word must occur in the text that names the case. */
#pragma once

#include "model/series_key.h"

#define FILTER_SEPARATORS " \t\n"

bool filter_word_is_pair(const char *word);

/* For such a word. Numbers are compared by value, and letter case does not matter. */
bool filter_pair_holds(const char *word, const series_key *key);
