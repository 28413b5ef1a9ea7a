#include "util/file.h"

#include <errno.h>
#include <fcntl.h>
#include <iconv.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"

const char *file_utf16_encoding(const char *text, size_t length)
{
    const unsigned char *bytes = (const unsigned char *)text;
    if (length < 2)
        return NULL;
    if ((bytes[0] == 0xFF && bytes[1] == 0xFE) || (bytes[0] && !bytes[1]))
        return "UTF-16LE";
    if ((bytes[0] == 0xFE && bytes[1] == 0xFF) || (!bytes[0] && bytes[1]))
        return "UTF-16BE";
    return NULL;
}

static bool append_converted(text_buffer *out, const char *encoding, const char *bytes,
                             size_t length)
{
    iconv_t converter = iconv_open("UTF-8", encoding);
    if ((intptr_t)converter == -1)
        return false;
    char *from = (char *)bytes;
    bool valid = true;
    while (valid && length > 0) {
        char piece[4096], *to = piece;
        size_t room = sizeof piece;
        valid = iconv(converter, &from, &length, &to, &room) != (size_t)-1 || errno == E2BIG;
        text_append(out, piece, sizeof piece - room);
    }
    iconv_close(converter);
    return valid;
}

/* In place: drops the byte order mark, and turns CRLF and a lone CR into LF. */
static size_t normalise(char *text, size_t length)
{
    size_t kept = 0;
    for (size_t i = text_starts_with(text, "\xEF\xBB\xBF") ? 3 : 0; i < length; i++) {
        if (text[i] != '\r')
            text[kept++] = text[i];
        else if (text[i + 1] != '\n')
            text[kept++] = '\n';
    }
    text[kept] = '\0';
    return kept;
}

char *file_decode_text(const char *name, const char *bytes, size_t length, kb_error *err)
{
    text_buffer decoded = {0};
    const char *encoding = file_utf16_encoding(bytes, length);
    const bool converted = !encoding || append_converted(&decoded, encoding, bytes, length);
    if (!encoding && length > 0)
        text_append(&decoded, bytes, length);
    length = decoded.length;
    char *text = text_take(&decoded);
    length = normalise(text, length);
    const size_t valid = text_valid_utf8_length(text, length);
    if (converted && valid == length)
        return text;
    const file_position at = file_position_of(text, valid);
    error_set(err, ERROR_INVALID, "%s:%zu:%zu: this is not valid %s text; save it as UTF-8", name,
              at.line, at.column, encoding ? encoding : "UTF-8");
    free(text);
    return NULL;
}

file_position file_position_of(const char *text, size_t offset)
{
    file_position at = {1, 1};
    for (size_t i = 0; i < offset; i++) {
        if (text[i] == '\n')
            at = (file_position){at.line + 1, 1};
        else if ((text[i] & 0xC0) != 0x80)
            at.column++;
    }
    return at;
}

static bool read_all(int fd, size_t limit_bytes, text_buffer *bytes, kb_error *err)
{
    for (;;) {
        char piece[16384];
        const ssize_t count = read(fd, piece, sizeof piece);
        if (count == 0)
            return true;
        if (count < 0 && errno != EINTR)
            return error_set(err, ERROR_INVALID, "%s", strerror(errno));
        if (count > 0)
            text_append(bytes, piece, (size_t)count);
        if (bytes->length > limit_bytes)
            return error_set(err, ERROR_TOO_LARGE, "the file is larger than the limit of %s",
                             text_size((double)limit_bytes).text);
    }
}

char *file_read_text(const char *path, size_t limit_bytes, kb_error *err)
{
    const int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0) {
        error_set(err, errno == ENOENT ? ERROR_NOT_FOUND : ERROR_INVALID, "%s: %s", path,
                  strerror(errno));
        return NULL;
    }
    text_buffer bytes = {0};
    char *text = NULL;
    if (read_all(fd, limit_bytes, &bytes, err))
        text = file_decode_text(path, bytes.data, bytes.length, err);
    else
        error_prefix(err, "%s", path);
    close(fd);
    free(bytes.data);
    return text;
}

bool file_write_text(const char *path, const char *mode, const char *text, kb_error *err)
{
    FILE *file = fopen(path, mode);
    const bool written = file && fputs(text, file) >= 0;
    return (file && fclose(file) == 0 && written) ||
           error_set(err, ERROR_UNAVAILABLE, "cannot write %s: %s", path, strerror(errno));
}
