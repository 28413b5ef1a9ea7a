/* channel.h: the runner's end of the protocol. There is one in a process. */
#pragma once

#include "base/error.h"

/* Takes over standard input and output, leaving user code an empty input and standard error.
 * From here on the process ends as soon as nobody reads its replies. */
bool channel_open(kb_error *err);

char *channel_read_line(void); /* NULL at the end of input; the caller frees it */
void channel_write(const char *line);
