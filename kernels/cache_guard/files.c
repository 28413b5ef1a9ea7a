#include "cache_guard/files.h"

#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

int file_open(const char *path, int flags)
{
    return (int)syscall(SYS_openat, AT_FDCWD, path, flags | O_CLOEXEC | O_NONBLOCK, 0666);
}

FILE *file_stream(const char *path, int flags)
{
    const int fd = file_open(path, flags);
    return fd < 0 ? NULL : fdopen(fd, flags == O_RDONLY ? "r" : "w");
}

bool file_is_regular(int fd, struct statx *status)
{
    *status = (struct statx){0};
    return statx(fd, "", AT_EMPTY_PATH, STATX_BASIC_STATS | STATX_BTIME, status) == 0 &&
           S_ISREG(status->stx_mode);
}

file_bytes file_map(int fd)
{
    struct statx status;
    const void *data = file_is_regular(fd, &status)
                           ? mmap(NULL, status.stx_size, PROT_READ, MAP_PRIVATE, fd, 0)
                           : MAP_FAILED;
    return data == MAP_FAILED ? (file_bytes){0} : (file_bytes){data, status.stx_size};
}

void file_unmap(file_bytes bytes)
{
    if (bytes.data)
        munmap((void *)bytes.data, bytes.size);
}

void file_append_line(const char *path, const char *line, size_t max_bytes)
{
    const int fd = file_open(path, O_WRONLY | O_APPEND | O_CREAT);
    if (fd < 0)
        return;
    if ((size_t)lseek(fd, 0, SEEK_END) <= max_bytes)
        (void)!writev(fd, (struct iovec[]){{(char *)line, strlen(line)}, {"\n", 1}}, 2);
    close(fd);
}

const char *path_below(const char *path, const char *folder)
{
    const size_t length = strlen(folder);
    return strncmp(path, folder, length) == 0 && path[length] == '/' ? path + length : NULL;
}

const char *path_below_variable(const char *path, const char *variable)
{
    const char *below = NULL;
    for (const char *rest = getenv(variable); rest && *rest && !below;) {
        const int length = (int)strcspn(rest, ":");
        char given[PATH_MAX], real[PATH_MAX];
        snprintf(given, sizeof given, "%.*s", length, rest);
        below = realpath(given, real) ? path_below(path, real) : NULL;
        rest += length + (rest[length] == ':');
    }
    return below;
}

bool path_is_c_source(const char *path)
{
    static const char *const suffixes[] = {".c", ".cc", ".cpp", ".cxx", ".cu", NULL};
    const char *dot = strrchr(path, '.');
    for (const char *const *suffix = suffixes; dot && *suffix; suffix++) {
        if (strcmp(dot, *suffix) == 0)
            return true;
    }
    return false;
}
