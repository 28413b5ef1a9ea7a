/* json_stream.h: the objects of a JSON file one at a time, whether it is one object, a list of
 * them, or JSON Lines. Only one is in memory at once. Comments, trailing commas, NaN and Infinity
 * (as null) are accepted. */
#pragma once

#include "base/error.h"
#include "base/json.h"
#include "base/text.h"
#include "import/lines.h"

typedef struct {
    line_cursor cursor;
    size_t value_line; /* where the last object began */
    size_t open_lists;
    text_buffer clean;
} json_stream;

/* Finds where JSON starts, below any lines of other text. False if it does nowhere. */
bool json_stream_open(json_stream *stream, line_cursor file);

/* The next object, which the caller frees. NULL at the end, or with `err` set. */
cJSON *json_stream_next(json_stream *stream, kb_error *err);

/* Where all that is left is text with no object in it, such as a log, moves to the end and gives
 * the text's first line. */
bool json_stream_skip_trailer(json_stream *stream, size_t *line);

void json_stream_close(json_stream *stream);
