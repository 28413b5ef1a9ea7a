#include "import/lines.h"

#include <string.h>

size_t lines_length(const line_cursor *cursor)
{
    const char *at = cursor->at;
    while (at < cursor->end && *at != '\n' && *at != '\r')
        at++;
    return (size_t)(at - cursor->at);
}

bool lines_start_with(const line_cursor *cursor, const char *text)
{
    const size_t length = strlen(text);
    return (size_t)(cursor->end - cursor->at) >= length && memcmp(cursor->at, text, length) == 0;
}

void lines_advance(line_cursor *cursor)
{
    cursor->at += lines_length(cursor);
    /* Python's csv module ends lines in CR CR LF when it writes to a text file on Windows. */
    if (lines_start_with(cursor, "\r\r\n"))
        cursor->at += 3;
    else if (lines_start_with(cursor, "\r\n"))
        cursor->at += 2;
    else if (cursor->at < cursor->end)
        cursor->at++;
    cursor->line++;
}

bool lines_skip_space(line_cursor *cursor)
{
    while (cursor->at < cursor->end) {
        const char byte = *cursor->at;
        if (byte == '\n' || byte == '\r')
            lines_advance(cursor);
        else if (byte == ' ' || byte == '\t' || byte == '\x1a') /* the last ends a file under DOS */
            cursor->at++;
        else if (byte == '\xEF' && lines_start_with(cursor, "\xEF\xBB\xBF"))
            cursor->at += 3;
        else
            return true;
    }
    return false;
}
