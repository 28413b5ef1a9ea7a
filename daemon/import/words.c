#include "import/words.h"

#include <ctype.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"

char *words_of(const char *text)
{
    char *words = text_dup(text), *to = words;
    for (; *text; text++) {
        const bool is_no_break_space = text[0] == '\xC2' && text[1] == '\xA0';
        text += is_no_break_space;
        if (!is_no_break_space && (isalnum((unsigned char)*text) || *text & 0x80))
            *to++ = (char)tolower((unsigned char)*text);
        else if (to > words && to[-1] != '_')
            *to++ = '_';
    }
    to[to > words && to[-1] == '_' ? -1 : 0] = '\0';
    return words;
}

bool words_include(const char *words, const char *word)
{
    const int first = word ? tolower((unsigned char)*word) : 0;
    for (const char *at = words; first && (at = strchr(at, first)); at++) {
        const size_t length = at == words || at[-1] == ' ' ? strcspn(at, " ") : 0;
        if (length && strncasecmp(word, at, length) == 0 && !word[length])
            return true;
    }
    return false;
}

bool words_match(const char *text, const char *patterns)
{
    char *words = words_of(text), pattern[64] = "*_";
    const char last = words[strlen(words) - (*words != '\0')];
    bool found = false;
    for (size_t length; !found && *patterns; patterns += length + (patterns[length] == ' ')) {
        const bool may_end = *patterns == '+';
        length = strcspn(patterns += may_end, " ");
        /* Most patterns fail at their last letter, and fnmatch() is slow. */
        if (isalnum((unsigned char)patterns[length - 1]) && patterns[length - 1] != last)
            continue;
        text_copy(pattern + 2, length + 1, patterns);
        found = fnmatch(pattern + 2, words, 0) == 0 || (may_end && fnmatch(pattern, words, 0) == 0);
    }
    free(words);
    return found;
}
