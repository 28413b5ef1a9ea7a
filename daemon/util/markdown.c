#include "util/markdown.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"

void markdown_append_code(text_buffer *out, const char *text, size_t max_bytes)
{
    if (!text || !*text)
        return;
    char *kept = alloc_zeroed(max_bytes + 1, 1);
    text_copy(kept, max_bytes + 1, text);
    text_append(out, "`", 1);
    for (const char *at = kept; *at; at++) {
        /* Parsers disagree on a backslash before an escaped pipe, so the two are kept apart. */
        if (*at == '|')
            text_appendf(out, "%s\\|", at > kept && at[-1] == '\\' ? " " : "");
        else
            text_append(out, *at == '`' ? "'" : (unsigned char)*at < ' ' ? " " : at, 1);
    }
    text_appendf(out, "%s`", text_equal(kept, text) ? "" : "…");
    free(kept);
}

void markdown_append_url(text_buffer *out, const char *url)
{
    for (const unsigned char *at = (const unsigned char *)url; *at; at++) {
        if (*at <= ' ' || *at >= 0x7f || strchr("()<>\\\"`|", *at))
            text_appendf(out, "%%%02X", *at);
        else
            text_append(out, (const char *)at, 1);
    }
}
