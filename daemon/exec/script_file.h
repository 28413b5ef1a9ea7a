/* script_file.h: the files that a script writes in its project's folder. A path is relative to the
 * folder, and no link in it is followed, since the script may have fewer rights than we have. */
#pragma once

#include "util/child_run.h"

typedef struct {
    const char *folder, *path;
    int lock_fd;
    bool set_aside;
} script_claim;

/* Waits until no other script of this folder is writing a file, as one on another GPU may be, and
 * sets aside what is at `path`, so that an old file cannot pass for a new one. */
bool script_file_claim(script_claim *claim, const char *folder, const char *path,
                       const child_watch *watch, kb_error *err);

/* Puts the old file back if no new one was written. */
void script_file_release(script_claim *claim);

/* ERROR_NOT_FOUND where it was not written. */
bool script_file_read(const char *folder, const char *path, text_buffer *bytes, kb_error *err);
void script_file_remove(const char *folder, const char *path);
