/* ssh_build.h: a project's files on an SSH host, which shares no folder with us. Under its
 * `folder`:
 *
 *   PROJECT/builds/COMMIT   sent through the launcher and built there, with COMMIT.built and .lock
 *   PROJECT/cache/MODEL     what Triton and Inductor compiled and tuned
 *
 * The SSH host must be held, and one thread uses all of this. */
#pragma once

#include "exec/project/checkout.h"

typedef enum {
    SSH_BUILD_READY,
    SSH_BUILD_HOST_FAILED,    /* the SSH host or the connection is at fault */
    SSH_BUILD_COMMAND_FAILED, /* the commit is at fault */
} ssh_build_status;

/* Sends and builds `sources`, unless that was done already, and describes the outcome in `*built`,
 * which borrows from them. Call ssh_build_close() either way. */
ssh_build_status ssh_build_open(checkout *built, remote *ssh_host, const checkout *sources,
                                const child_watch *watch, kb_error *err);
void ssh_build_close(checkout *built); /* accepts one that is all zero */

char *ssh_build_cache_root(const checkout *built); /* the caller frees it */

/* A path is absolute, or within the build. */
bool ssh_build_remove(const checkout *built, const char *path, const child_watch *watch,
                      kb_error *err);

/* Reads a file that a script wrote, and removes it. ERROR_NOT_FOUND where there is none. */
bool ssh_build_take_file(const checkout *built, const char *path, text_buffer *bytes,
                         const child_watch *watch, kb_error *err);
