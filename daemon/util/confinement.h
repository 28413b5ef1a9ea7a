/* confinement.h: the paths that a child is kept from (docs/security.md). The entry with the longest
 * path decides, and the stricter of two with one path. Paths that do not exist are passed over. */
#pragma once

#include "util/strv.h"

typedef enum { CONFINED_BY_NOTHING, CONFINED_BY_NAMESPACES, CONFINED_BY_LANDLOCK } confined_by;

/* Start from {0}. A child that cannot be confined by `method` is not started. */
typedef struct {
    strv hidden, read_only;
    strv writable; /* exceptions inside the others */
    char *scratch; /* among `writable`; holds HOME and TMPDIR where the usual ones are closed */
    bool is_sealed;
    confined_by method;
} confinement;

bool confinement_is_in_force(const confinement *c); /* on this machine; accepts NULL */
const char *confinement_method_name(const confinement *c);

/* Makes every file read-only that is not hidden, but for `writable` and `scratch`. HOME is
 * then the folder `home` in that, or SEALED_USER_HOME for a child that has another user. */
#define SEALED_USER_HOME "user-home"
void confinement_seal(confinement *c, const char *const *writable, const char *scratch);

/* The paths as options of kbench-supervisor, and back. */
void confinement_add_options(const confinement *c, strv *words);
bool confinement_read_option(confinement *c, const char *word);

confinement *confinement_copy(const confinement *c); /* NULL stays NULL */
void confinement_free(confinement *c);               /* for one on the heap; accepts NULL */
