#include "cache_guard/guard.h"

#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cache_guard/files.h"
#include "cache_guard/stray.h"
#include "cache_guard/writers.h"

enum { MIN_DIGEST_DIGITS = 16, MAX_REFUSALS_BYTES = 4096, HEAD_BYTES = 1024 };

/* Copied at the start, since a program may change its variables. Without them, nothing is done. */
static writer self;
static char own_home[PATH_MAX + 8], refusals[PATH_MAX];
static pid_t command_pid;

/* Installed packages, and caches that are keyed by everything that goes into a binary. */
static bool is_trusted(const char *path)
{
    static const char *const variables[] = {"KBENCH_TRUSTED",
                                            "TRITON_CACHE_DIR",
                                            "TRITON_HOME",
                                            "TORCHINDUCTOR_CACHE_DIR",
                                            "CUDA_CACHE_PATH",
                                            "CCACHE_DIR",
                                            "SCCACHE_DIR",
                                            "PYTORCH_KERNEL_CACHE_PATH",
                                            NULL};
    bool trusted = strstr(path, "/site-packages/") || strstr(path, "/dist-packages/");
    for (const char *const *variable = variables; !trusted && *variable; variable++)
        trusted = path_below_variable(path, *variable);
    return trusted;
}

/* ELF (programs, libraries, objects and cubins), an archive of objects, a fatbin, or PTX. */
static bool is_compiled_code(int fd)
{
    char head[HEAD_BYTES] = "";
    (void)!pread(fd, head, sizeof head - 1, 0);
    return memcmp(head, "\177ELF", 4) == 0 || memcmp(head, "!<arch>\n", 8) == 0 ||
           memcmp(head, "\x50\xed\x55\xba", 4) == 0 ||
           (strstr(head, ".version ") && strstr(head, ".target sm_"));
}

/* In its name or its folder's, in hexadecimal or in Triton's base 32. */
static bool has_digest(const char *path)
{
    const char *name = strrchr(path, '/'), *folder = memrchr(path, '/', (size_t)(name - path));
    for (const char *at = folder ? folder : name; *at; at++) {
        if (strspn(at, "0123456789abcdef") >= MIN_DIGEST_DIGITS ||
            strspn(at, "ABCDEFGHIJKLMNOPQRSTUVWXYZ234567") >= MIN_DIGEST_DIGITS)
            return true;
    }
    return false;
}

static void refuse(const char *path, const char *cause, const char *remedy)
{
    char line[PATH_MAX + 512];
    snprintf(line, sizeof line,
             "%s was loaded from a cache that commits share, and %s: %skeep that cache in the "
             "checkout, under ~/.cache or in $TMPDIR. If it holds none of the project's code, or "
             "is keyed by all of its sources, name its folder in KBENCH_SHARED_CACHES",
             path, cause, remedy);
    file_append_line(refusals, line, MAX_REFUSALS_BYTES);
}

/* A digest in the name is not enough, as it may be one of anything. Nor are equal inputs, as a
 * static compiler or a build server reads its sources unseen. */
static void judge(int fd, const char *path, const struct statx *file, bool is_load)
{
    const provenance found = writer_look_up(&self, file);
    if (found == WRITTEN_BY_NO_COMMIT) {
        if (!stray_is_installed(path) && !is_trusted(path) &&
            stray_is_cached(fd, path, file, self.checkout))
            refuse(path, "no commit is known to have compiled it", "delete it, and ");
    } else if (found == WRITTEN_BY_THIS_COMMIT ||
               (found == WRITTEN_FROM_SAME_INPUTS && has_digest(path))) {
        if (is_load)
            writer_note_load(&self);
    } else if (!is_trusted(path)) {
        /* A case that fails on the base alone would count as fixed, and pass. */
        writer_disown(&self, file);
        refuse(path, "another commit has compiled it or used it too", "");
    }
}

static void check(int fd, int flags, bool is_load)
{
    struct statx file;
    char link[32], path[PATH_MAX];
    snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    const ssize_t length = file_is_regular(fd, &file) ? readlink(link, path, sizeof path - 1) : -1;
    if (length < 0)
        return;
    path[length] = '\0';
    const char *in_checkout = path_below(path, self.checkout);
    const int access = flags & O_ACCMODE;
    if (in_checkout && access == O_RDONLY)
        writer_note_read(&self, in_checkout);
    if (in_checkout || path[0] != '/' || path_below(path, own_home) || path_below(path, "/proc") ||
        path_below(path, "/sys") || file.stx_nlink == 0)
        return;
    if (file.stx_size == 0 && access != O_RDONLY && !is_trusted(path))
        writer_note_created(&self, &file);
    else if (file.stx_size > 0 && is_compiled_code(fd))
        judge(fd, path, &file, is_load);
}

static void check_path(const char *path, bool is_load)
{
    const int fd = file_open(path, O_RDONLY);
    if (fd < 0)
        return;
    check(fd, O_RDONLY, is_load);
    close(fd);
}

void guard_opened(int fd, const char *path, int flags)
{
    /* Bytecode is most of what a Python process opens. */
    if (fd < 0 || !*refusals || (path && strstr(path, ".pyc")))
        return;
    const int saved_errno = errno;
    check(fd, flags, getpid() == command_pid); /* Its children may be a compiler's stages. */
    errno = saved_errno;
}

void guard_loading(const char *name)
{
    const int saved_errno = errno;
    guard_check_loaded();
    if (*refusals && name && strchr(name, '/'))
        check_path(name, true);
    errno = saved_errno;
}

/* The loader adds objects at the end of its list, so positions hold until one is unloaded. */
static int check_if_new(struct dl_phdr_info *object, size_t size, void *context)
{
    static size_t checked_count; /* The loader's lock guards both. */
    static unsigned long long unloads;
    size_t *position = context;
    (void)size;
    if (unloads != object->dlpi_subs)
        checked_count = 0;
    unloads = object->dlpi_subs;
    if (++*position <= checked_count)
        return 0;
    checked_count = *position;
    check_path(*object->dlpi_name ? object->dlpi_name : "/proc/self/exe", false);
    return 0;
}

__attribute__((destructor)) void guard_check_loaded(void)
{
    const int saved_errno = errno;
    if (*refusals)
        dl_iterate_phdr(check_if_new, &(size_t){0});
    errno = saved_errno;
}

const char *kb_cache_guard_refusal(void)
{
    static char line[MAX_REFUSALS_BYTES];
    guard_check_loaded();
    FILE *file = file_stream(refusals, O_RDONLY);
    const bool has_line = file && fgets(line, sizeof line, file);
    if (file)
        fclose(file);
    line[strcspn(line, "\n")] = '\0';
    return has_line ? line : NULL;
}

static bool copy_variable(char to[PATH_MAX], const char *name)
{
    const char *value = getenv(name);
    return value && snprintf(to, PATH_MAX, "%s", value) > 0;
}

__attribute__((constructor)) static void start(void)
{
    const char *checkout = getenv("KBENCH_BUILD");
    if (!checkout || !realpath(checkout, self.checkout) ||
        !copy_variable(self.records, "KBENCH_WRITERS") ||
        !copy_variable(self.reads, "KBENCH_READS"))
        return;
    snprintf(own_home, sizeof own_home, "%s.home", self.checkout);
    for (const char *digit = strrchr(self.reads, '-'); digit && *++digit;) /* NAME-PID */
        command_pid = 10 * command_pid + (*digit - '0');
    copy_variable(refusals, "KBENCH_REFUSALS");
    guard_check_loaded();
}
