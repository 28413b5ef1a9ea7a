/* csv_writer.h: CSV (RFC 4180) that is safe to open in a spreadsheet: text that would be taken
 * for a formula gets an apostrophe before it. */
#pragma once

#include "base/json.h"
#include "base/text.h"

/* `columns` ends with NULL. Each is a key of the row, where "a.b" reaches into an object. */
void csv_write_header(text_buffer *out, const char *const *columns);

/* What is absent is an empty cell, and an object or array is written as JSON. */
void csv_write_row(text_buffer *out, const char *const *columns, const cJSON *row);
