#include "cache_guard/guard.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <inttypes.h>
#include <link.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cache_guard/files.h"
#include "cache_guard/stray.h"
#include "cache_guard/writers.h"

enum { MIN_DIGEST_DIGITS = 16, MAX_REFUSALS_BYTES = 4096, HEAD_BYTES = 1024, OPEN_FOLDERS = 8 };

/* Copied at the start, since a program may change its variables. Without them, nothing is done. */
static writer self;
static char own_home[PATH_MAX + 8], builds[PATH_MAX], refusals[PATH_MAX];
static pid_t command_pid;
static _Atomic pid_t loading_pid; /* the last process that was started or called dlopen() */

static bool is_own(const char *path)
{
    return path_below(path, self.checkout) || path_below(path, own_home);
}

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
                                            "UV_CACHE_DIR",
                                            "HF_HOME",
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

/* The search walks the checkout, and a compiler starts thousands of times. So a commit remembers
 * each file that it has found to be foreign. */
static bool has_project_code(int fd, const char *path, const struct statx *file, bool or_is_copy)
{
    char mark[PATH_MAX + 64];
    snprintf(mark, sizeof mark, "%s/.kbench-guard/foreign-%" PRIx64, own_home, file_version(file));
    if (access(mark, F_OK) == 0)
        return false;
    if (stray_has_sources_in(fd, path, self.checkout, or_is_copy))
        return true;
    file_append_line(mark, path, 0);
    return false;
}

/* The first build that needs a tool or a library may install it for all later ones. */
static bool is_dependency(int fd, const char *path, const struct statx *file, provenance found)
{
    return found != WRITTEN_AND_DISOWNED && stray_is_installed(path) &&
           (found != WRITTEN_FROM_OTHER_SOURCES || stray_is_python_tool(path)) &&
           !has_project_code(fd, path, file, true);
}

/* A digest in the name is not enough, as it may be one of anything. Nor are equal inputs, as a
 * static compiler or a build server reads its sources unseen. */
static void judge(int fd, const char *path, const struct statx *file, bool is_load)
{
    provenance found = writer_look_up(&self, file);
    if (is_own(path) && found != WRITTEN_AND_DISOWNED)
        return;
    /* A symbolic link or a run path has led into another commit's folders. */
    if (found == WRITTEN_BY_NO_COMMIT && path_below(path, builds))
        found = WRITTEN_FROM_OTHER_SOURCES;
    if (found == WRITTEN_BY_NO_COMMIT) {
        if (!stray_is_installed(path) && !is_trusted(path) &&
            (stray_is_in_cache_folder(path, file) || has_project_code(fd, path, file, false)))
            refuse(path, "no commit is known to have compiled it", "delete it, and ");
    } else if (found == WRITTEN_BY_THIS_COMMIT ||
               (found == WRITTEN_FROM_SAME_INPUTS && has_digest(path))) {
        if (is_load)
            writer_note_load(&self);
    } else if (!is_trusted(path) && !is_dependency(fd, path, file, found)) {
        /* A case that fails on the base alone would count as fixed, and pass. */
        writer_disown(&self, file);
        refuse(path, "another commit has compiled it or used it too", "");
    }
}

static void check(int fd, int flags, bool is_load)
{
    struct statx file;
    char path[PATH_MAX];
    if (!file_is_regular(fd, &file) || file.stx_nlink == 0 || !file_real_path(fd, path) ||
        path_below(path, "/proc") || path_below(path, "/sys"))
        return;
    const char *in_checkout = path_below(path, self.checkout);
    const int access = flags & O_ACCMODE;
    if (in_checkout && access == O_RDONLY)
        writer_note_read(&self, in_checkout);
    if (file.stx_size == 0 && access != O_RDONLY && !is_own(path) && !is_trusted(path))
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

/* It may be too small for our paths, and a crash handler loads no kernels. */
static bool is_on_signal_stack(void)
{
    stack_t stack;
    return sigaltstack(NULL, &stack) == 0 && stack.ss_flags & SS_ONSTACK;
}

void guard_opened(int fd, const char *path, int flags)
{
    /* Bytecode is most of what a Python process opens. */
    if (fd < 0 || !*refusals || (path && strstr(path, "__pycache__/")) || is_on_signal_stack())
        return;
    const int saved_errno = errno;
    check(fd, flags, getpid() == command_pid); /* Its children may be a compiler's stages. */
    errno = saved_errno;
}

static bool find_entry(int folder, const char *name, char path[PATH_MAX])
{
    const int fd = file_open_at(folder, name, O_PATH | O_NOFOLLOW);
    if (fd < 0)
        return false;
    const bool found = file_real_path(fd, path);
    close(fd);
    return found;
}

bool guard_moving(int folder, const char *name)
{
    const int saved_errno = errno;
    char path[PATH_MAX];
    const bool was_own = *refusals && find_entry(folder, name, path) && is_own(path);
    errno = saved_errno;
    return was_own;
}

static int note_moved_out(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status, (void)place;
    struct statx file;
    const int fd = type == FTW_F ? file_open(path, O_RDONLY) : -1;
    if (fd < 0)
        return 0;
    if (file_is_regular(fd, &file) && is_compiled_code(fd))
        writer_note_created(&self, &file);
    close(fd);
    return 0;
}

void guard_moved(int folder, const char *name)
{
    const int saved_errno = errno;
    char path[PATH_MAX];
    if (find_entry(folder, name, path) && !is_own(path) && !is_trusted(path))
        nftw(path, note_moved_out, OPEN_FOLDERS, FTW_PHYS);
    errno = saved_errno;
}

void guard_loading(const char *name)
{
    const int saved_errno = errno;
    loading_pid = getpid();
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
    /* After a fork, the loader's lock may be held by a thread that no longer exists. */
    if (*refusals && getpid() == loading_pid)
        dl_iterate_phdr(check_if_new, &(size_t){0});
    errno = saved_errno;
}

const char *kb_cache_guard_refusal(void)
{
    static char line[MAX_REFUSALS_BYTES];
    guard_check_loaded();
    FILE *file = file_stream(refusals);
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
    snprintf(builds, sizeof builds, "%s", self.checkout);
    *strrchr(builds, '/') = '\0';
    loading_pid = getpid();
    for (const char *digit = strrchr(self.reads, '-'); digit && *++digit;) /* NAME-PID */
        command_pid = 10 * command_pid + (*digit - '0');
    copy_variable(refusals, "KBENCH_REFUSALS");
    guard_check_loaded();
}

/* AddressSanitizer otherwise refuses to start behind a preloaded library. build-home says the same
 * in ASAN_OPTIONS for programs that define this function, but scripts often replace that variable.
 */
GUARD_EXPORT const char *asan_options(void) __asm__("__asan_default_options");
const char *asan_options(void)
{
    return "verify_asan_link_order=0";
}
