#include "util/names.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

enum { MAX_COMPARED_LENGTH = 96, MAX_NAME_LENGTH = 63 };

static size_t least(size_t a, size_t b)
{
    return a < b ? a : b;
}

static bool same_letter(char a, char b)
{
    return tolower((unsigned char)a) == tolower((unsigned char)b);
}

/* Insertions, deletions, replacements and swaps of neighbours, ignoring letter case. */
static size_t edit_distance(const char *a, const char *b)
{
    const size_t rows = strnlen(a, MAX_COMPARED_LENGTH), columns = strnlen(b, MAX_COMPARED_LENGTH);
    unsigned char cost[MAX_COMPARED_LENGTH + 1][MAX_COMPARED_LENGTH + 1] = {{0}};
    for (size_t i = 0; i <= rows; i++) {
        for (size_t j = 0; j <= columns; j++) {
            size_t best = i + j;
            if (i > 0 && j > 0)
                best = least(least(cost[i - 1][j], cost[i][j - 1]) + 1,
                             cost[i - 1][j - 1] + !same_letter(a[i - 1], b[j - 1]));
            if (i > 1 && j > 1 && same_letter(a[i - 1], b[j - 2]) &&
                same_letter(a[i - 2], b[j - 1]))
                best = least(best, cost[i - 2][j - 2] + 1U);
            cost[i][j] = (unsigned char)best;
        }
    }
    return cost[rows][columns];
}

void name_search_offer(name_search *search, const char *known)
{
    if (!known)
        return;
    size_t distance = edit_distance(search->wanted, known);
    if (strlen(search->wanted) >= 3 && strcasestr(known, search->wanted))
        distance = least(distance, 2);
    if (search->count++ == 0 || distance < search->distance) {
        search->distance = distance;
        text_copy(search->nearest, sizeof search->nearest, known);
    }
    const size_t used = strlen(search->known), room = sizeof search->known - used;
    if (!text_ends_with(search->known, "..."))
        snprintf(search->known + used, room, "%s%s", used ? ", " : "",
                 strlen(known) + sizeof ", , ..." <= room ? known : "...");
}

bool name_search_fail(const name_search *search, const char *what, kb_error_kind kind,
                      kb_error *err)
{
    char wanted[128];
    text_copy(wanted, sizeof wanted, search->wanted);
    if (search->count == 0)
        return error_set(err, kind, "unknown %s \"%s\"; there are none", what, wanted);
    if (search->distance <= 1 + strlen(wanted) / 3)
        return error_set(err, kind, "unknown %s \"%s\"; did you mean \"%s\"?", what, wanted,
                         search->nearest);
    if (!text_ends_with(search->known, "..."))
        return error_set(err, kind, "unknown %s \"%s\" (known: %s)", what, wanted, search->known);
    return error_set(err, kind, "unknown %s \"%s\"; the nearest is \"%s\" (known: %s)", what,
                     wanted, search->nearest, search->known);
}

bool name_check(const char *name, kb_error *err)
{
    bool valid = isalnum((unsigned char)name[0]) && strlen(name) <= MAX_NAME_LENGTH;
    for (const char *at = name; valid && *at; at++)
        valid = isalnum((unsigned char)*at) || strchr("_-.", *at);
    return valid || error_set(err, ERROR_INVALID,
                              "a name is 1 to %d letters, digits, '_', '-' and '.', and starts "
                              "with a letter or digit",
                              MAX_NAME_LENGTH);
}

char *name_make_valid(const char *text)
{
    while (*text && !isalnum((unsigned char)*text))
        text++;
    char *name = text_format("%.*s", MAX_NAME_LENGTH, *text ? text : "unnamed");
    for (char *at = name; *at; at++) {
        if (!isalnum((unsigned char)*at) && !strchr("_-.", *at))
            *at = *at == '/' ? '.' : '-';
    }
    return name;
}
