#include "base/text.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"

char *text_dup(const char *text)
{
    return text ? alloc_checked(strdup(text)) : NULL;
}

char *text_vformat(const char *format, va_list args)
{
    char *text = NULL;
    return alloc_checked(vasprintf(&text, format, args) < 0 ? NULL : text);
}

char *text_format(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    char *text = text_vformat(format, args);
    va_end(args);
    return text;
}

static bool is_continuation(char byte)
{
    return ((unsigned char)byte & 0xC0) == 0x80;
}

void text_copy(char *to, size_t capacity, const char *from)
{
    size_t length = strnlen(from, capacity - 1);
    while (length > 0 && is_continuation(from[length]))
        length--;
    memmove(to, from, length);
    to[length] = '\0';
}

bool text_equal(const char *a, const char *b)
{
    return a && b ? strcmp(a, b) == 0 : a == b;
}

bool text_starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool text_ends_with(const char *text, const char *suffix)
{
    const size_t length = strlen(text), suffix_length = strlen(suffix);
    return length >= suffix_length && strcmp(text + length - suffix_length, suffix) == 0;
}

bool text_cut_suffix(char *text, const char *suffix)
{
    if (!text_ends_with(text, suffix))
        return false;
    text[strlen(text) - strlen(suffix)] = '\0';
    return true;
}

/* The length of the character at `bytes`, or 0 if it is NUL, overlong, a surrogate or cut off. */
static size_t character_length(const char *bytes, size_t available)
{
    static const unsigned smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    const unsigned char lead = (unsigned char)bytes[0];
    if (lead < 0x80)
        return lead != 0;
    const size_t length = lead >= 0xF0 ? 4 : lead >= 0xE0 ? 3 : 2;
    if (lead < 0xC0 || lead > 0xF4 || length > available)
        return 0;
    unsigned code = lead & (0x7FU >> length);
    for (size_t i = 1; i < length; i++) {
        if (!is_continuation(bytes[i]))
            return 0;
        code = code << 6 | ((unsigned char)bytes[i] & 0x3FU);
    }
    const bool surrogate = code >= 0xD800 && code <= 0xDFFF;
    return code < smallest[length] || code > 0x10FFFF || surrogate ? 0 : length;
}

size_t text_valid_utf8_length(const char *bytes, size_t length)
{
    size_t valid = 0;
    while (valid < length) {
        const size_t step = character_length(bytes + valid, length - valid);
        if (step == 0)
            break;
        valid += step;
    }
    return valid;
}

char *text_clean_utf8(const char *bytes, size_t length)
{
    text_buffer clean = {0};
    for (size_t at = 0; at < length;) {
        const size_t valid = text_valid_utf8_length(bytes + at, length - at);
        text_append(&clean, bytes + at, valid);
        at += valid;
        if (at < length) {
            text_append(&clean, "\xEF\xBF\xBD", 3);
            at++;
        }
    }
    return text_take(&clean);
}

static text_quantity in_fitting_unit(double value, const char *const units[], size_t unit_count)
{
    size_t unit = 0;
    for (; unit + 1 < unit_count && fabs(value) >= 999.5; unit++)
        value /= 1000;
    const int decimals = fabs(value) >= 99.95 ? 0 : fabs(value) >= 9.995 ? 1 : 2;
    text_quantity quantity;
    snprintf(quantity.text, sizeof quantity.text, "%.*f %s", decimals, value, units[unit]);
    return quantity;
}

text_quantity text_duration(double ns)
{
    static const char *const units[] = {"ns", "µs", "ms", "s"};
    return in_fitting_unit(ns, units, COUNT_OF(units));
}

text_quantity text_size(double bytes)
{
    static const char *const units[] = {"B", "kB", "MB", "GB", "TB", "PB", "EB"};
    return in_fitting_unit(bytes, units, COUNT_OF(units));
}

void text_append(text_buffer *buffer, const char *bytes, size_t length)
{
    if (!buffer->data || buffer->length + length + 1 > buffer->capacity) {
        buffer->capacity = 2 * (buffer->length + length + 1);
        buffer->data = alloc_resize(buffer->data, buffer->capacity, 1);
    }
    if (length > 0)
        memcpy(buffer->data + buffer->length, bytes, length);
    buffer->length += length;
    buffer->data[buffer->length] = '\0';
}

void text_appendf(text_buffer *buffer, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    char *text = text_vformat(format, args);
    va_end(args);
    text_append(buffer, text, strlen(text));
    free(text);
}

char *text_take(text_buffer *buffer)
{
    char *text = buffer->data ? buffer->data : text_dup("");
    *buffer = (text_buffer){0};
    return text;
}
