#include "exec/script_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

enum { LOCK_POLL_MS = 50 };

#define OLD_FILE ".kbench-old-results"

/* The folder that holds the file, or -1 with errno set. `*name` is the path's last part. */
static int open_parent(const char *folder, const char *path, const char **name)
{
    int parent = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    for (const char *slash; parent >= 0 && (slash = strchr(path, '/')); path = slash + 1) {
        char *part = text_format("./%.*s", (int)(slash - path), path);
        const int next = openat(parent, part, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
        const int cause = errno;
        free(part);
        close(parent);
        parent = next;
        errno = cause;
    }
    *name = path;
    return parent;
}

static bool lock(script_claim *claim, const child_watch *watch, kb_error *err)
{
    claim->lock_fd = open(claim->folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (claim->lock_fd < 0)
        return error_set(err, ERROR_UNAVAILABLE, "%s: %s", claim->folder, strerror(errno));
    for (int tries = 0; flock(claim->lock_fd, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
         tries++) {
        if (tries == 0)
            child_watch_note(watch, "waiting for another script that writes in this folder");
        if (child_watch_interrupted(watch, LOCK_POLL_MS)) {
            close(claim->lock_fd);
            return error_set(err, ERROR_UNAVAILABLE, "the run was cancelled");
        }
    }
    return true;
}

bool script_file_claim(script_claim *claim, const char *folder, const char *path,
                       const child_watch *watch, kb_error *err)
{
    *claim = (script_claim){.folder = folder, .path = path};
    if (!lock(claim, watch, err))
        return false;
    const char *name = NULL;
    struct stat status;
    const int parent = open_parent(folder, path, &name);
    const bool exists = parent >= 0 && fstatat(parent, name, &status, AT_SYMLINK_NOFOLLOW) == 0;
    const bool is_folder = exists && S_ISDIR(status.st_mode);
    claim->set_aside = exists && !is_folder && renameat(parent, name, parent, OLD_FILE) == 0;
    const int cause = is_folder ? EISDIR : errno;
    if (parent >= 0)
        close(parent);
    if (!exists || claim->set_aside)
        return true;
    close(claim->lock_fd);
    return error_set(err, ERROR_UNAVAILABLE, "cannot set aside the old %s: %s", path,
                     strerror(cause));
}

void script_file_release(script_claim *claim)
{
    const char *name = NULL;
    const int parent = claim->set_aside ? open_parent(claim->folder, claim->path, &name) : -1;
    if (parent >= 0) {
        if (faccessat(parent, name, F_OK, AT_SYMLINK_NOFOLLOW) == 0)
            unlinkat(parent, OLD_FILE, 0);
        else
            renameat(parent, OLD_FILE, parent, name);
        close(parent);
    }
    close(claim->lock_fd);
}

static bool read_all(int fd, const char *path, text_buffer *bytes, kb_error *err)
{
    struct stat status;
    if (fstat(fd, &status) != 0 || !S_ISREG(status.st_mode))
        return error_set(err, ERROR_INVALID, "%s is not a plain file", path);
    char block[65536];
    for (ssize_t count; (count = read(fd, block, sizeof block)) != 0;) {
        if (count < 0)
            return error_set(err, ERROR_UNAVAILABLE, "cannot read %s: %s", path, strerror(errno));
        if (status.st_size > CHILD_MAX_OUTPUT_BYTES || bytes->length > CHILD_MAX_OUTPUT_BYTES)
            return error_set(err, ERROR_TOO_LARGE, "%s is over the limit of %d MiB", path,
                             CHILD_MAX_OUTPUT_BYTES >> 20);
        text_append(bytes, block, (size_t)count);
    }
    return true;
}

bool script_file_read(const char *folder, const char *path, text_buffer *bytes, kb_error *err)
{
    const char *name = NULL;
    const int parent = open_parent(folder, path, &name);
    const int fd =
        parent < 0 ? -1 : openat(parent, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    const int cause = errno;
    if (parent >= 0)
        close(parent);
    if (fd < 0 && cause == ENOENT)
        return error_set(err, ERROR_NOT_FOUND, "the script did not write %s", path);
    if (fd < 0)
        return error_set(err, ERROR_INVALID, "cannot read %s: %s", path,
                         cause == ELOOP || cause == ENOTDIR ? "links are not followed"
                                                            : strerror(cause));
    const bool ok = read_all(fd, path, bytes, err);
    close(fd);
    return ok;
}

void script_file_remove(const char *folder, const char *path)
{
    const char *name = NULL;
    const int parent = open_parent(folder, path, &name);
    if (parent >= 0) {
        unlinkat(parent, name, 0);
        close(parent);
    }
}
