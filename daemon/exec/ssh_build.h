/* ssh_build.h: a project's files on another box, which shares no folder with us. Under its
 * `folder`:
 *
 *   PROJECT/builds/COMMIT   sent through the launcher and built there, with COMMIT.built and .lock
 *   PROJECT/cache/MODEL     what Triton and Inductor compiled and tuned
 *
 * The box must be held, and one thread uses all of this. */
#pragma once

#include "exec/checkout.h"

typedef enum {
    BOX_READY,
    BOX_FAILED,       /* the box or the way to it is at fault */
    BOX_BUILD_FAILED, /* the commit is */
} box_status;

/* Sends and builds `sources`, unless that was done already, and describes the outcome in `*built`,
 * which borrows from them. Call box_close() either way. */
box_status box_open(checkout *built, remote *box, const checkout *sources, const child_watch *watch,
                    kb_error *err);
void box_close(checkout *built); /* accepts one that is all zero */

char *box_cache_root(const checkout *built); /* the caller frees it */

/* A path is absolute, or within the build. */
bool box_remove(const checkout *built, const char *path, const child_watch *watch, kb_error *err);

/* Reads a file that a script wrote, and removes it. ERROR_NOT_FOUND where there is none. */
bool box_take_file(const checkout *built, const char *path, text_buffer *bytes,
                   const child_watch *watch, kb_error *err);
