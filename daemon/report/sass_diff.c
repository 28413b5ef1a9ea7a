#include "report/sass_diff.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/text.h"
#include "util/strmap.h"

/* The search for MAX_EDITS edits takes 16 MB. Beyond that, the diff shows the whole kernel as
 * replaced. */
enum { CONTEXT_LINES = 3, MAX_EDITS = 2000 };

typedef struct {
    const char *text;
    int length;
    uint64_t key;
    bool changed;
} line;

typedef struct {
    line *lines;
    int count;
} listing;

static uint64_t key_of(const line *one)
{
    char key[256];
    size_t length = 0;
    for (int i = 0; i < one->length && length < sizeof key - 1; i++) {
        key[length++] = one->text[i];
        const bool in_operand = i > 0 && strchr(" [!-~|@U", one->text[i - 1]);
        while (in_operand && strchr("RPB", key[length - 1]) &&
               isdigit((unsigned char)one->text[i + 1]))
            i++;
        if (text_starts_with(one->text + i + 1, ".reuse"))
            i += (int)strlen(".reuse");
    }
    key[length] = '\0';
    char *target = strstr(key, "0x");
    if (target && (strstr(key, "BRA") || strstr(key, "BSSY") || strstr(key, "CALL")))
        *target = '\0';
    return strmap_hash(key);
}

static listing split(const char *text)
{
    listing all = {0};
    size_t capacity = 0;
    for (const char *end; (end = strchr(text, '\n')); text = end + 1) {
        line next = {text, (int)(end - text), 0, true};
        next.key = key_of(&next);
        all.lines = alloc_grow(all.lines, (size_t)all.count, &capacity, sizeof next);
        all.lines[all.count++] = next;
    }
    return all;
}

/* How far into the base `edits` edits get on the diagonal where base line - head line = `k`. */
static int *reach(int *table, int edits, int k)
{
    return &table[edits * edits + edits + k];
}

static bool comes_by_insertion(int *table, int edits, int k)
{
    return k == -edits ||
           (k != edits && *reach(table, edits - 1, k - 1) < *reach(table, edits - 1, k + 1));
}

static int start_of_run(int *table, int edits, int k)
{
    return edits == 0                            ? 0
           : comes_by_insertion(table, edits, k) ? *reach(table, edits - 1, k + 1)
                                                 : *reach(table, edits - 1, k - 1) + 1;
}

static void mark_path(int *table, int edits, int k, listing base, listing head)
{
    for (; edits >= 0; edits--) {
        for (int x = start_of_run(table, edits, k); x < *reach(table, edits, k); x++)
            base.lines[x].changed = head.lines[x - k].changed = false;
        k += edits && comes_by_insertion(table, edits, k) ? 1 : -1;
    }
}

/* Myers's algorithm for the shortest edit script. */
static void mark_common_lines(listing base, listing head)
{
    int *table = alloc_zeroed((size_t)MAX_EDITS * MAX_EDITS, sizeof *table);
    bool found = false;
    for (int edits = 0; !found && edits < MAX_EDITS; edits++) {
        for (int k = -edits; !found && k <= edits; k += 2) {
            int x = start_of_run(table, edits, k);
            while (x < base.count && x - k < head.count &&
                   base.lines[x].key == head.lines[x - k].key)
                x++;
            *reach(table, edits, k) = x;
            found = x >= base.count && x - k >= head.count;
            if (found)
                mark_path(table, edits, k, base, head);
        }
    }
    free(table);
}

typedef struct {
    char sign;
    const line *shown;
    int base_before, head_before; /* how many lines of each come before it */
} row;

static bool is_near_a_change(const row *rows, int count, int at)
{
    for (int i = at < CONTEXT_LINES ? 0 : at - CONTEXT_LINES; i < count && i <= at + CONTEXT_LINES;
         i++)
        if (rows[i].sign != ' ')
            return true;
    return false;
}

static void append_hunk(text_buffer *out, const row *first, const row *end)
{
    const int base = end->base_before - first->base_before,
              head = end->head_before - first->head_before;
    text_appendf(out, "@@ -%d,%d +%d,%d @@\n", first->base_before + (base > 0), base,
                 first->head_before + (head > 0), head);
    for (; first < end; first++)
        text_appendf(out, "%c%.*s\n", first->sign, first->shown->length, first->shown->text);
}

char *sass_diff(const char *base_text, const char *head_text)
{
    const listing base = split(base_text), head = split(head_text);
    mark_common_lines(base, head);
    row *rows = alloc_zeroed((size_t)base.count + (size_t)head.count + 1, sizeof *rows);
    int count = 0;
    for (int x = 0, y = 0; x < base.count || y < head.count; count++) {
        const bool removed = x < base.count && base.lines[x].changed;
        const bool added = !removed && y < head.count && head.lines[y].changed;
        rows[count] = removed ? (row){'-', &base.lines[x], x, y}
                              : (row){added ? '+' : ' ', &head.lines[y], x, y};
        x += !added;
        y += !removed;
    }
    rows[count] = (row){.base_before = base.count, .head_before = head.count};
    text_buffer out = {0};
    for (int first = 0, end = 0; first < count; first = ++end) {
        while (end < count && is_near_a_change(rows, count, end))
            end++;
        if (end > first)
            append_hunk(&out, &rows[first], &rows[end]);
    }
    free(rows);
    free(base.lines);
    free(head.lines);
    return text_take(&out);
}
