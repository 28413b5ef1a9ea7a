/* markdown.h: people's text, kept as text in GitHub's Markdown. */
#pragma once

#include "base/text.h"

/* Appends up to `max_bytes` of it as a code span, in which nothing is markup, a link or a mention.
 * It stays on one line and within a table's cell. Empty text and NULL add nothing. */
void markdown_append_code(text_buffer *out, const char *text, size_t max_bytes);

/* Appends an address so that it cannot end the parentheses of a link. */
void markdown_append_url(text_buffer *out, const char *url);
