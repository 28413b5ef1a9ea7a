/* cJSON's parser keeps no positions and accepts much that is not JSON, so the structure is read
 * here. It still decodes the strings. */
#include "util/jsonc.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/text.h"
#include "util/file.h"

enum { MAX_KEYS = 1024, MAX_VALUES = 1 << 20 };
#define NO_PARENT UINT32_MAX

typedef struct {
    const cJSON *node;
    uint32_t parent; /* its place among the document's places */
    uint32_t index;  /* among its siblings */
    uint32_t offset; /* of its key, or lacking one of its value */
} place;

struct jsonc {
    char *name, *text;
    cJSON *root;
    place *places;
    size_t count, capacity;
};

typedef struct {
    jsonc *doc;
    const char *at;
    int depth;
    uint32_t current; /* the innermost list or object that is open */
    kb_error *err;
} parser;

static void append_path(text_buffer *path, const jsonc *doc, uint32_t index)
{
    if (index == NO_PARENT || doc->places[index].parent == NO_PARENT)
        return;
    const place *here = &doc->places[index];
    append_path(path, doc, here->parent);
    if (here->node->string)
        text_appendf(path, "%s%.80s", path->length ? "." : "", here->node->string);
    else
        text_appendf(path, "[%u]", here->index);
}

static bool locate(const jsonc *doc, uint32_t index, size_t offset, kb_error *err)
{
    text_buffer path = {0};
    append_path(&path, doc, index);
    if (path.length)
        error_prefix(err, "%s", path.data);
    free(path.data);
    if (!doc->name)
        return false;
    const file_position at = file_position_of(doc->text, offset);
    return error_prefix(err, "%s:%zu:%zu", doc->name, at.line, at.column);
}

bool jsonc_locate(const jsonc *doc, const cJSON *node, kb_error *err)
{
    for (uint32_t i = 0; doc && i < doc->count; i++) {
        if (doc->places[i].node == node)
            return locate(doc, i, doc->places[i].offset, err);
    }
    if (node && node->string)
        error_prefix(err, "%.80s", node->string);
    if (doc && doc->name)
        error_prefix(err, "%s", doc->name);
    return false;
}

void jsonc_omit_positions(jsonc *doc)
{
    free(doc->name);
    doc->name = NULL;
}

static bool fail(parser *p, const char *at, const char *cause)
{
    if (cause)
        error_set(p->err, ERROR_INVALID, "%s", cause);
    return locate(p->doc, p->current, (size_t)(at - p->doc->text), p->err);
}

static bool expected(parser *p, const char *what)
{
    int length = 1;
    while (*p->at && length < 24 &&
           ((p->at[length] & 0xC0) == 0x80 ||
            (isalnum((unsigned char)*p->at) && isalnum((unsigned char)p->at[length]))))
        length++;
    if (*p->at)
        error_set(p->err, ERROR_INVALID, "expected %s, found `%.*s`", what, length, p->at);
    else
        error_set(p->err, ERROR_INVALID, "expected %s, but the text ends here", what);
    return fail(p, p->at, NULL);
}

static bool skip_blanks(parser *p)
{
    for (;;) {
        p->at += strspn(p->at, " \t\n");
        if (p->at[0] != '/' || (p->at[1] != '/' && p->at[1] != '*'))
            return true;
        if (p->at[1] == '/') {
            p->at += strcspn(p->at, "\n");
            continue;
        }
        const char *end = strstr(p->at + 2, "*/");
        if (!end)
            return fail(p, p->at, "this comment is never closed");
        p->at = end + 2;
    }
}

static bool check_escape(parser *p, const char *at)
{
    if (at[1] && strchr("\"\\/bfnrt", at[1]))
        return true;
    if (at[1] != 'u' || strspn(at + 2, "0123456789abcdefABCDEF") < 4)
        return fail(p, at, "this is not a valid escape; write a backslash as \\\\");
    return strncmp(at + 2, "0000", 4) != 0 || fail(p, at, "a string cannot hold \\u0000");
}

static cJSON *parse_string(parser *p)
{
    const char *start = p->at, *at = start + 1;
    for (; *at != '"'; at++) {
        if (!*at || *at == '\n') {
            fail(p, start, "this string is not closed on its line");
            return NULL;
        }
        if ((unsigned char)*at < ' ') {
            fail(p, at, "a control character in a string must be escaped");
            return NULL;
        }
        if (*at == '\\' && !check_escape(p, at++))
            return NULL;
    }
    p->at = at + 1;
    cJSON *value = cJSON_ParseWithLength(start, (size_t)(p->at - start));
    if (!value)
        fail(p, start, "this string has half of a surrogate pair");
    return value;
}

static bool skip_digits(const char **at)
{
    const size_t count = strspn(*at, "0123456789");
    *at += count;
    return count > 0;
}

static cJSON *parse_number(parser *p)
{
    const char *start = p->at, *at = start + (*start == '-');
    bool valid = !(at[0] == '0' && isdigit((unsigned char)at[1])) && skip_digits(&at);
    if (valid && *at == '.') {
        at++;
        valid = skip_digits(&at);
    }
    if (valid && (*at == 'e' || *at == 'E')) {
        at += at[1] == '+' || at[1] == '-' ? 2 : 1;
        valid = skip_digits(&at);
    }
    const double number = strtod(start, NULL);
    if (!valid || isalpha((unsigned char)*at) || !isfinite(number)) {
        fail(p, start,
             isfinite(number) ? "this is not a valid number" : "this number is too large");
        return NULL;
    }
    p->at = at;
    return alloc_checked(cJSON_CreateNumber(number));
}

static bool take_word(parser *p, const char *word)
{
    const size_t length = strlen(word);
    if (strncmp(p->at, word, length) != 0 || isalnum((unsigned char)p->at[length]))
        return false;
    p->at += length;
    return true;
}

/* A scalar, or a list or object that is still empty. */
static cJSON *begin_value(parser *p)
{
    if (*p->at == '{' || *p->at == '[')
        return alloc_checked(*p->at++ == '{' ? cJSON_CreateObject() : cJSON_CreateArray());
    if (*p->at == '"')
        return parse_string(p);
    if (*p->at == '-' || isdigit((unsigned char)*p->at))
        return parse_number(p);
    if (take_word(p, "true"))
        return alloc_checked(cJSON_CreateTrue());
    if (take_word(p, "false"))
        return alloc_checked(cJSON_CreateFalse());
    if (take_word(p, "null"))
        return alloc_checked(cJSON_CreateNull());
    expected(p, "a value");
    return NULL;
}

static bool parse_members(parser *p, cJSON *container);

static bool parse_value(parser *p, cJSON *parent, const char *key, uint32_t index,
                        const char *start)
{
    jsonc *doc = p->doc;
    if (doc->count == MAX_VALUES) {
        error_set(p->err, ERROR_TOO_LARGE, "more than the limit of %d values", MAX_VALUES);
        return fail(p, start, NULL);
    }
    cJSON *value = begin_value(p);
    if (!value)
        return false;
    if (!parent)
        doc->root = value;
    else if (key)
        cJSON_AddItemToObject(parent, key, value);
    else
        json_append(parent, value);
    const uint32_t outer = p->current;
    doc->places = alloc_grow(doc->places, doc->count, &doc->capacity, sizeof(place));
    doc->places[doc->count++] = (place){value, outer, index, (uint32_t)(start - doc->text)};
    if (!cJSON_IsObject(value) && !cJSON_IsArray(value))
        return true;
    if (++p->depth > JSONC_MAX_DEPTH) {
        p->current = NO_PARENT;
        error_set(p->err, ERROR_INVALID, "nested deeper than the limit of %d", JSONC_MAX_DEPTH);
        return fail(p, start, NULL);
    }
    p->current = (uint32_t)doc->count - 1;
    const bool ok = parse_members(p, value);
    p->current = outer;
    p->depth--;
    return ok;
}

static bool parse_keyed_value(parser *p, cJSON *object, uint32_t index)
{
    const char *start = p->at;
    if (*start != '"')
        return expected(p, "a key in double quotes or `}`");
    cJSON *key = parse_string(p);
    bool ok = key && skip_blanks(p);
    if (ok && (index == MAX_KEYS || json_get(object, key->valuestring))) {
        if (index == MAX_KEYS)
            error_set(p->err, ERROR_TOO_LARGE, "more than the limit of %d keys", MAX_KEYS);
        else
            error_set(p->err, ERROR_INVALID, "duplicate key \"%.80s\"", key->valuestring);
        ok = fail(p, start, NULL);
    }
    if (ok && *p->at != ':')
        ok = expected(p, "`:` after the key");
    if (ok) {
        p->at++;
        ok = skip_blanks(p) && parse_value(p, object, key->valuestring, index, start);
    }
    cJSON_Delete(key);
    return ok;
}

static bool parse_members(parser *p, cJSON *container)
{
    const bool is_object = cJSON_IsObject(container);
    const char closer = is_object ? '}' : ']';
    for (uint32_t index = 0; skip_blanks(p); index++) {
        if (*p->at == closer) {
            p->at++;
            return true;
        }
        const bool ok = is_object ? parse_keyed_value(p, container, index)
                                  : parse_value(p, container, NULL, index, p->at);
        if (!ok || !skip_blanks(p))
            return false;
        if (*p->at == ',')
            p->at++;
        else if (*p->at != closer)
            return expected(p, is_object ? "`,` or `}`" : "`,` or `]`");
    }
    return false;
}

/* Takes `text`, which is NULL where it could not be read. */
static jsonc *parse_text(const char *name, char *text, kb_error *err)
{
    if (!text)
        return NULL;
    jsonc *doc = alloc_zeroed(1, sizeof *doc);
    doc->name = text_dup(name);
    doc->text = text;
    parser p = {.doc = doc, .at = text, .current = NO_PARENT, .err = err};
    if (skip_blanks(&p) && parse_value(&p, NULL, NULL, 0, p.at) && skip_blanks(&p) &&
        (!*p.at || expected(&p, "nothing more")))
        return doc;
    jsonc_free(doc);
    return NULL;
}

jsonc *jsonc_read(const char *path, kb_error *err)
{
    return parse_text(path, file_read_text(path, JSONC_MAX_BYTES, err), err);
}

jsonc *jsonc_parse(const char *name, const char *bytes, size_t length, kb_error *err)
{
    if (length <= JSONC_MAX_BYTES)
        return parse_text(name, file_decode_text(name, bytes, length, err), err);
    error_set(err, ERROR_TOO_LARGE, "%s: larger than the limit of %s", name,
              text_size(JSONC_MAX_BYTES).text);
    return NULL;
}

const cJSON *jsonc_root(const jsonc *doc)
{
    return doc->root;
}

void jsonc_free(jsonc *doc)
{
    if (!doc)
        return;
    cJSON_Delete(doc->root);
    free(doc->places);
    free(doc->text);
    free(doc->name);
    free(doc);
}
