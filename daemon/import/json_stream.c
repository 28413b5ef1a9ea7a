#include "import/json_stream.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "import/words.h"
#include "util/file.h"

/* cJSON takes up to about 130 bytes for each value, so these bound the memory of one object. */
enum { MAX_VALUES = 800000, MAX_OBJECT_BYTES = 24 << 20, MAX_DEPTH = 64, MAX_TITLE_LINES = 100000 };

static bool starts_list_of_objects(line_cursor cursor)
{
    if (*cursor.at++ != '[' || !lines_skip_space(&cursor))
        return false;
    return *cursor.at == '{' || *cursor.at == ']' || *cursor.at == '/';
}

bool json_stream_open(json_stream *stream, line_cursor file)
{
    *stream = (json_stream){0};
    for (; lines_skip_space(&file) && file.line <= MAX_TITLE_LINES; lines_advance(&file)) {
        /* github-action-benchmark keeps its history as a script that assigns one object. */
        const char *brace = lines_start_with(&file, "window.BENCHMARK_DATA")
                                ? memchr(file.at, '{', lines_length(&file))
                                : NULL;
        if (brace)
            file.at = brace;
        if (*file.at == '{' || starts_list_of_objects(file)) {
            stream->cursor = file;
            return true;
        }
    }
    return false;
}

void json_stream_close(json_stream *stream)
{
    free(stream->clean.data);
}

/* Moves past white space, comments and Markdown fences. False at the end of the file. */
static bool skip_blank(line_cursor *cursor)
{
    while (lines_skip_space(cursor)) {
        if (*cursor->at != '/' && *cursor->at != '#' && *cursor->at != '`')
            return true;
        if (*cursor->at == '#' || lines_start_with(cursor, "//") ||
            lines_start_with(cursor, "```")) {
            lines_advance(cursor);
        } else if (lines_start_with(cursor, "/*")) {
            for (cursor->at += 2; lines_skip_space(cursor) && !lines_start_with(cursor, "*/");)
                cursor->at++;
            cursor->at += cursor->at < cursor->end ? 2 : 0;
        } else {
            return true;
        }
    }
    return false;
}

/* The state of copying one object into `clean` as strict JSON. Line breaks are kept, for errors. */
typedef struct {
    line_cursor *cursor;
    text_buffer *clean;
    size_t depth, values;
    uint64_t in_list; /* a bit for each open bracket */
    bool comma_waits;
} object_copy;

static bool copy_string(object_copy *copy, kb_error *err)
{
    const char *start = copy->cursor->at, *at = start + 1, *end = copy->cursor->end;
    for (; at < end && *at != '"' && *at != '\n' && *at != '\r'; at++) {
        if (at - start > MAX_OBJECT_BYTES)
            return error_set(err, ERROR_TOO_LARGE, "a string may have up to %d MiB",
                             MAX_OBJECT_BYTES >> 20);
        if (*at != '\\' || at + 1 == end)
            continue;
        if (end - at >= 6 && memcmp(at, "\\u0000", 6) == 0)
            return error_set(err, ERROR_INVALID, "a string may not hold \\u0000");
        at++;
    }
    if (at == end || *at != '"')
        return error_set(err, ERROR_INVALID, "this is not valid JSON: a string is not closed");
    const size_t length = (size_t)(at + 1 - start);
    if (text_valid_utf8_length(start, length) != length)
        return error_set(err, ERROR_INVALID, "this is not valid UTF-8 text; save it as UTF-8");
    text_append(copy->clean, start, length);
    copy->cursor->at += length;
    return true;
}

static void copy_word(object_copy *copy)
{
    char word[65] = {*copy->cursor->at++};
    for (size_t i = 1; i + 1 < sizeof word && copy->cursor->at < copy->cursor->end &&
                       (isalnum((unsigned char)*copy->cursor->at) || *copy->cursor->at == '.');
         i++)
        word[i] = *copy->cursor->at++;
    const bool is_null = !isdigit((unsigned char)*word) &&
                         words_include("nan -nan inf -inf infinity -infinity", word);
    text_append(copy->clean, is_null ? "null" : word, is_null ? 4 : strlen(word));
}

/* pytest-benchmark can save millions of raw samples, as "data", beside their statistics. */
static void skip_raw_samples(object_copy *copy)
{
    const char *key = "\"data\":[";
    if (copy->depth != 5 || strcmp(copy->clean->data + copy->clean->length - strlen(key), key) != 0)
        return;
    line_cursor ahead = *copy->cursor;
    while (lines_skip_space(&ahead) && *ahead.at && strchr("0123456789.eE+-,", *ahead.at))
        ahead.at++;
    if (lines_start_with(&ahead, "]"))
        *copy->cursor = ahead;
}

static bool copy_token(object_copy *copy, kb_error *err)
{
    const char byte = *copy->cursor->at;
    const bool closes = byte == '}' || byte == ']';
    if (copy->comma_waits && !closes)
        text_append(copy->clean, ",", 1);
    copy->comma_waits = byte == ',';
    if (byte == '"')
        return copy_string(copy, err);
    if (byte == '-' || isalnum((unsigned char)byte)) {
        copy_word(copy);
        return true;
    }
    copy->cursor->at++;
    copy->values += byte == ',' || closes;
    if (byte != ',')
        text_append(copy->clean, byte ? &byte : "?", 1);
    if (closes) {
        copy->depth--;
        copy->in_list >>= 1;
    } else if (byte == '{' || byte == '[') {
        if (++copy->depth > MAX_DEPTH)
            return error_set(err, ERROR_TOO_LARGE, "JSON may be nested %d deep", MAX_DEPTH);
        copy->in_list = copy->in_list << 1 | (byte == '[');
        if (copy->clean->length > 8)
            skip_raw_samples(copy);
    }
    return true;
}

static bool copy_object(json_stream *stream, kb_error *err)
{
    line_cursor *cursor = &stream->cursor;
    object_copy copy = {.cursor = cursor, .clean = &stream->clean};
    size_t line = cursor->line;
    stream->clean.length = 0;
    do {
        const char *token_end = cursor->at;
        /* In JSON Lines, a line that was cut short must not swallow those after it. */
        if (!skip_blank(cursor) || (line == stream->value_line && cursor->line > line &&
                                    *cursor->at == '{' && !(copy.in_list & 1)))
            return error_set(err, ERROR_INVALID,
                             "line %zu: this is not valid JSON: the object is not closed",
                             stream->value_line);
        for (; line < cursor->line; line++)
            text_append(&stream->clean, "\n", 1);
        /* Without the space, `1 500` would become 1500. */
        if (cursor->at != token_end && !strchr("{}[],:\"", token_end[-1]))
            text_append(&stream->clean, " ", 1);
        if (!copy_token(&copy, err))
            return error_prefix(err, "line %zu", line);
        if (copy.values > MAX_VALUES || stream->clean.length > MAX_OBJECT_BYTES)
            return error_set(err, ERROR_TOO_LARGE,
                             "line %zu: one JSON object may have up to %d values and %d MiB",
                             stream->value_line, MAX_VALUES, MAX_OBJECT_BYTES >> 20);
    } while (copy.depth > 0);
    return true;
}

static cJSON *parse_object(json_stream *stream, kb_error *err)
{
    const char *text = stream->clean.data, *stop = text;
    cJSON *value = cJSON_ParseWithLengthOpts(text, stream->clean.length + 1, &stop, true);
    if (value)
        return value;
    const size_t line = stream->value_line - 1 + file_position_of(text, (size_t)(stop - text)).line;
    const size_t shown = strcspn(stop, "\n");
    error_set(err, ERROR_INVALID, "line %zu: this is not valid JSON, near `%.*s`", line,
              (int)text_valid_utf8_length(stop, shown < 30 ? shown : 30), stop);
    return NULL;
}

/* Moves past what may come between objects. False at the end of the file. */
static bool skip_between(line_cursor *cursor, size_t *open_lists, bool opens_lists)
{
    for (; skip_blank(cursor); cursor->at++) {
        if (*cursor->at == '[' && opens_lists)
            ++*open_lists;
        else if (*cursor->at == ']' && *open_lists > 0)
            --*open_lists;
        else if (*cursor->at != ',' && *cursor->at != ';')
            return true;
    }
    return false;
}

bool json_stream_skip_trailer(json_stream *stream, size_t *line)
{
    line_cursor *rest = &stream->cursor;
    if (!skip_between(rest, &stream->open_lists, false) || stream->open_lists > 0 ||
        memchr(rest->at, '{', (size_t)(rest->end - rest->at)))
        return false;
    *line = rest->line;
    rest->at = rest->end;
    return true;
}

cJSON *json_stream_next(json_stream *stream, kb_error *err)
{
    const bool has_more = skip_between(&stream->cursor, &stream->open_lists, true);
    stream->value_line = stream->cursor.line;
    if (has_more && *stream->cursor.at == '{')
        return copy_object(stream, err) ? parse_object(stream, err) : NULL;
    if (has_more || stream->open_lists > 0)
        error_set(err, ERROR_INVALID, "line %zu: %s", stream->value_line,
                  has_more ? "this is not a JSON object"
                           : "the file ends inside a list; was it cut short?");
    return NULL;
}
