/* lines.h: a place in a file's bytes, which need not end in NUL. Lines end in LF, CRLF or CR. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

typedef struct {
    const char *at, *end;
    size_t line; /* of `at`, counted from 1 */
} line_cursor;

/* The bytes from the cursor to the end of its line. */
size_t lines_length(const line_cursor *cursor);

/* Moves to the start of the next line. */
void lines_advance(line_cursor *cursor);

/* Moves past white space, line ends and byte order marks. False at the end of the file. */
bool lines_skip_space(line_cursor *cursor);

bool lines_start_with(const line_cursor *cursor, const char *text);
