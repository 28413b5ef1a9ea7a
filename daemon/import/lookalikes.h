/* lookalikes.h: what the known tools write besides the files that can be read. Some of it would
 * pass for a Triton table, and the rest deserves more than "no known format". */
#pragma once

#include "base/error.h"
#include "import/lines.h"

/* Fails, saying what the file is and what to send in its place, if it is one of those. */
bool lookalikes_refuse(line_cursor file, kb_error *err);

/* The same for Triton's printed table, which a script may well print above its CSV. */
bool lookalikes_refuse_printed_table(line_cursor file, kb_error *err);
