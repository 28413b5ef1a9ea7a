/* spool.h: an upload of any size, kept in a file with no name so that it costs no memory and
 * cannot outlive the process. */
#pragma once

#include <stddef.h>

#include "base/error.h"
#include "util/digest.h"

typedef struct {
    int fd;
    size_t length;
    const char *bytes; /* set by spool_map() */
} spool;

bool spool_open(spool *file, const char *folder, kb_error *err);
bool spool_append(spool *file, const char *bytes, size_t length, kb_error *err);
bool spool_map(spool *file, kb_error *err);

/* Gives back the memory of the pages that were read. They stay readable. */
void spool_shed(const spool *file);

hex_text spool_digest(const spool *file);
void spool_close(spool *file);
