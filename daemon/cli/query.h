/* query.h: a command's options as the query of a request. */
#pragma once

#include "base/text.h"
#include "cli/command.h"

/* Appends "?name=value" or "&name=value" to `path`, unless the value is NULL. */
void query_add(text_buffer *path, const char *name, const char *value);

/* The same for each option that was given, from `first` to the end of its table. */
void query_add_options(text_buffer *path, const cli_args *args, const cli_option *first);
