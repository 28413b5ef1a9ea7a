/* file.h: text as people save it. The result is UTF-8 with LF line ends and no byte order mark,
 * whether the source was that, had CRLF, or was UTF-16. The caller frees it; NULL is failure. */
#pragma once

#include <stddef.h>

#include "base/error.h"

char *file_read_text(const char *path, size_t limit_bytes, kb_error *err);

/* The same for bytes in memory. `name` is what an error calls them. */
char *file_decode_text(const char *name, const char *bytes, size_t length, kb_error *err);

/* Writes `text` as it is. `mode` is fopen()'s. */
bool file_write_text(const char *path, const char *mode, const char *text, kb_error *err);

/* "UTF-16LE" or "UTF-16BE", by a byte order mark or the zero byte of a first ASCII character; else
 * NULL. */
const char *file_utf16_encoding(const char *text, size_t length);

/* Where a byte of such text is, in lines and characters counted from 1. */
typedef struct {
    size_t line, column;
} file_position;
file_position file_position_of(const char *text, size_t offset);
