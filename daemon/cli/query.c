#include "cli/query.h"

#include <stdlib.h>
#include <string.h>

#include "client/transfer.h"

void query_add(text_buffer *path, const char *name, const char *value)
{
    if (!value)
        return;
    char *escaped = transfer_escape(value);
    text_appendf(path, "%c%s=%s", strchr(path->data, '?') ? '&' : '?', name, escaped);
    free(escaped);
}

void query_add_options(text_buffer *path, const cli_args *args, const cli_option *first)
{
    for (; first->name; first++)
        query_add(path, first->name, cli_value(args, first->name));
}
