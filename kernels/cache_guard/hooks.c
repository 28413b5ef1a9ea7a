/* The functions of libc that open or move a file, each passed on and shown to the guard. A hook has
 * a name of its own in C, because libc's headers redirect or inline the real ones. */
#include <dlfcn.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "cache_guard/guard.h"

/* At the start, since dlsym() clears a message that waits for dlerror(). Also on first use, since
 * another library's constructor may run before ours. */
static void *find_next(void *_Atomic *next, const char *name)
{
    if (!*next)
        *next = dlsym(RTLD_NEXT, name);
    return *next;
}

// NOLINTBEGIN(bugprone-macro-parentheses)
#define DECLARE(type, name, ...)                                                                   \
    GUARD_EXPORT type hook_##name(__VA_ARGS__) __asm__(#name);                                     \
    static void *_Atomic next_##name;                                                              \
    __attribute__((constructor)) static void find_##name(void)                                     \
    {                                                                                              \
        find_next(&next_##name, #name);                                                            \
    }                                                                                              \
    type hook_##name(__VA_ARGS__)

#define NEXT(name) ((__typeof__(hook_##name) *)find_next(&next_##name, #name))

#define READ_MODE()                                                                                \
    va_list rest;                                                                                  \
    va_start(rest, flags);                                                                         \
    const int mode = flags & O_CREAT || (flags & O_TMPFILE) == O_TMPFILE ? va_arg(rest, int) : 0;  \
    va_end(rest)

/* With _FORTIFY_SOURCE, programs call the forms that end in _2. */
#define DEFINE_HOOKS(bits)                                                                         \
    DECLARE(int, open##bits, const char *path, int flags, ...)                                     \
    {                                                                                              \
        READ_MODE();                                                                               \
        return opened(NEXT(open##bits)(path, flags, mode), path, flags);                           \
    }                                                                                              \
    DECLARE(int, openat##bits, int folder, const char *path, int flags, ...)                       \
    {                                                                                              \
        READ_MODE();                                                                               \
        return opened(NEXT(openat##bits)(folder, path, flags, mode), path, flags);                 \
    }                                                                                              \
    DECLARE(int, __open##bits##_2, const char *path, int flags)                                    \
    {                                                                                              \
        return opened(NEXT(__open##bits##_2)(path, flags), path, flags);                           \
    }                                                                                              \
    DECLARE(int, __openat##bits##_2, int folder, const char *path, int flags)                      \
    {                                                                                              \
        return opened(NEXT(__openat##bits##_2)(folder, path, flags), path, flags);                 \
    }                                                                                              \
    DECLARE(int, creat##bits, const char *path, mode_t mode)                                       \
    {                                                                                              \
        return opened(NEXT(creat##bits)(path, mode), path, O_WRONLY);                              \
    }                                                                                              \
    DECLARE(int, mkstemp##bits, char *path)                                                        \
    {                                                                                              \
        return opened(NEXT(mkstemp##bits)(path), path, O_RDWR);                                    \
    }                                                                                              \
    DECLARE(int, mkostemp##bits, char *path, int flags)                                            \
    {                                                                                              \
        return opened(NEXT(mkostemp##bits)(path, flags), path, O_RDWR);                            \
    }                                                                                              \
    DECLARE(int, mkstemps##bits, char *path, int suffix_length)                                    \
    {                                                                                              \
        return opened(NEXT(mkstemps##bits)(path, suffix_length), path, O_RDWR);                    \
    }                                                                                              \
    DECLARE(FILE *, fopen##bits, const char *path, const char *mode)                               \
    {                                                                                              \
        return opened_stream(NEXT(fopen##bits)(path, mode), path, mode);                           \
    }                                                                                              \
    DECLARE(FILE *, freopen##bits, const char *path, const char *mode, FILE *stream)               \
    {                                                                                              \
        return opened_stream(NEXT(freopen##bits)(path, mode, stream), path, mode);                 \
    }
// NOLINTEND(bugprone-macro-parentheses)

static int opened(int fd, const char *path, int flags)
{
    guard_opened(fd, path, flags);
    return fd;
}

static FILE *opened_stream(FILE *stream, const char *path, const char *mode)
{
    if (stream)
        guard_opened(fileno(stream), path,
                     mode[0] == 'r' && !strchr(mode, '+') ? O_RDONLY : O_RDWR);
    return stream;
}

DEFINE_HOOKS()
DEFINE_HOOKS(64)

static int moved(int result, bool was_own, int folder, const char *name)
{
    if (result == 0 && was_own)
        guard_moved(folder, name);
    return result;
}

DECLARE(int, rename, const char *from, const char *to)
{
    const bool was_own = guard_moving(AT_FDCWD, from);
    return moved(NEXT(rename)(from, to), was_own, AT_FDCWD, to);
}

DECLARE(int, renameat, int from_folder, const char *from, int folder, const char *to)
{
    const bool was_own = guard_moving(from_folder, from);
    return moved(NEXT(renameat)(from_folder, from, folder, to), was_own, folder, to);
}

DECLARE(int, renameat2, int from_folder, const char *from, int folder, const char *to,
        unsigned flags)
{
    const bool was_own = guard_moving(from_folder, from);
    return moved(NEXT(renameat2)(from_folder, from, folder, to, flags), was_own, folder, to);
}

DECLARE(int, link, const char *from, const char *to)
{
    const bool was_own = guard_moving(AT_FDCWD, from);
    return moved(NEXT(link)(from, to), was_own, AT_FDCWD, to);
}

DECLARE(int, linkat, int from_folder, const char *from, int folder, const char *to, int flags)
{
    const bool was_own = guard_moving(from_folder, from);
    return moved(NEXT(linkat)(from_folder, from, folder, to, flags), was_own, folder, to);
}

/* dlopen() searches its caller's RUNPATH, so this must end in a tail call: see build.mk. */
DECLARE(void *, dlopen, const char *name, int flags)
{
    guard_loading(name);
    return NEXT(dlopen)(name, flags);
}
