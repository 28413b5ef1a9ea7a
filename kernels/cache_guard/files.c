#include "cache_guard/files.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

int file_open_at(int folder, const char *path, int flags)
{
    return (int)syscall(SYS_openat, folder, path, flags | O_CLOEXEC | O_NONBLOCK, 0666);
}

int file_open(const char *path, int flags)
{
    return file_open_at(AT_FDCWD, path, flags);
}

FILE *file_stream(const char *path)
{
    const int fd = file_open(path, O_RDONLY);
    return fd < 0 ? NULL : fdopen(fd, "r");
}

bool file_real_path(int fd, char path[PATH_MAX])
{
    char link[32];
    snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    const ssize_t length = readlink(link, path, PATH_MAX - 1);
    path[length < 0 ? 0 : length] = '\0';
    return path[0] == '/';
}

bool file_is_regular(int fd, struct statx *status)
{
    *status = (struct statx){0};
    return statx(fd, "", AT_EMPTY_PATH, STATX_BASIC_STATS | STATX_BTIME, status) == 0 &&
           S_ISREG(status->stx_mode);
}

/* FNV-1a. */
uint64_t hash_bytes(uint64_t hash, const void *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++)
        hash = (hash ^ ((const unsigned char *)bytes)[i]) * UINT64_C(0x100000001b3);
    return hash;
}

uint64_t file_version(const struct statx *status)
{
    const uint64_t parts[] = {status->stx_ino, status->stx_size, (uint64_t)status->stx_ctime.tv_sec,
                              status->stx_ctime.tv_nsec};
    return hash_bytes(0, parts, sizeof parts);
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

static bool has_suffix(const char *path, const char *const *suffixes)
{
    for (const char *dot = strrchr(path, '.'); dot && *suffixes; suffixes++) {
        if (strcmp(dot, *suffixes) == 0)
            return true;
    }
    return false;
}

bool path_is_c_source(const char *path)
{
    return has_suffix(path, (const char *[]){".c", ".cc", ".cpp", ".cxx", ".cu", NULL});
}

bool path_is_source(const char *path)
{
    return path_is_c_source(path) ||
           has_suffix(path, (const char *[]){".h", ".hpp", ".cuh", ".inl", ".py", NULL});
}
