/* text.h: strings. What returns `char *` allocates it, and the caller frees it. */
#pragma once

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>

char *text_dup(const char *text); /* NULL stays NULL */
char *text_format(const char *format, ...) __attribute__((format(printf, 1, 2)));
char *text_vformat(const char *format, va_list args) __attribute__((format(printf, 1, 0)));

/* Copies what fits, never cutting inside a UTF-8 character. */
void text_copy(char *to, size_t capacity, const char *from);

bool text_equal(const char *a, const char *b); /* NULL equals only NULL */
bool text_starts_with(const char *text, const char *prefix);
bool text_ends_with(const char *text, const char *suffix);
bool text_cut_suffix(char *text, const char *suffix); /* false, with no change, if it has none */

/* The length of the longest prefix that is valid UTF-8 without NUL. */
size_t text_valid_utf8_length(const char *bytes, size_t length);

/* A copy in which each byte that is not valid UTF-8 has become U+FFFD. */
char *text_clean_utf8(const char *bytes, size_t length);

/* Quantities for people, with three significant digits: "15.2 µs", "2.15 GB". */
typedef struct {
    char text[32];
} text_quantity;
text_quantity text_duration(double ns);
text_quantity text_size(double bytes);

/* A growing string. Start from {0}; `data` is NULL until the first append. */
typedef struct {
    char *data;
    size_t length, capacity;
} text_buffer;
void text_append(text_buffer *buffer, const char *bytes, size_t length);
void text_appendf(text_buffer *buffer, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
char *text_take(text_buffer *buffer); /* never NULL; leaves the buffer empty */
