/* embedded.h: files built into the binary. Each table ends with a row whose name is NULL. */
#pragma once

#include <stddef.h>
#include <stdint.h>

typedef struct {
    const char *name;
    const char *data; /* followed by a NUL that `size` does not count */
    size_t size;
    uint32_t checksum; /* of the data; fit for an ETag */
} embedded_file;

extern const embedded_file embedded_migrations[];    /* by file name, in order */
extern const embedded_file embedded_openapi_files[]; /* by their path in the sources */
extern const embedded_file embedded_web_files[];     /* by URL path, as WEB_FILES spells it */
