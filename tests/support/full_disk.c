/* Preloaded, it fails as a full disk does every write to a file under $FULL_DISK_FOLDER, for as
 * long as the file $FULL_DISK_SWITCH exists. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <errno.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static bool has_no_room(int fd)
{
    const char *folder = getenv("FULL_DISK_FOLDER"), *flag = getenv("FULL_DISK_SWITCH");
    char link[64], path[PATH_MAX] = "";
    snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    if (!folder || !flag || access(flag, F_OK) != 0 || readlink(link, path, sizeof path - 1) < 0)
        return false;
    errno = ENOSPC;
    /* SQLite's shared memory is rewritten in place, which takes no room. */
    return strncmp(path, folder, strlen(folder)) == 0 && !strstr(path, ".db-shm");
}

ssize_t write(int fd, const void *buf, size_t n)
{
    return has_no_room(fd) ? -1 : syscall(SYS_write, fd, buf, n);
}

ssize_t pwrite64(int fd, const void *buf, size_t n, off64_t offset)
{
    return has_no_room(fd) ? -1 : syscall(SYS_pwrite64, fd, buf, n, offset);
}
