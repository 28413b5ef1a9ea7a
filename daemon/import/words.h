/* words.h: looking a word or a name up in a list of them. */
#pragma once

#include <stdbool.h>

/* The text in lower case, with its words joined by "_". The caller frees it. */
char *words_of(const char *text);

/* Whether a word, in any letter case, is in a lower-case list that is separated by spaces. */
bool words_include(const char *words, const char *word); /* accepts NULL */

/* Whether words_of(text) matches one of the shell patterns in a list that is separated by spaces.
 * A pattern that starts with "+" may also match only the last words. */
bool words_match(const char *text, const char *patterns);
