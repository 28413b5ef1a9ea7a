#include "util/child.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pwd.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "supervisor/protocol.h"
#include "util/leftovers.h"
#include "util/paths.h"
#include "util/strv.h"

/* A process that is stuck in the GPU's driver outlives SIGKILL, and must not take us with it. */
enum { KILL_WAIT_MS = 10000, FALLBACK_POLL_MS = 10 };

/* What compilers, loaders, the driver and launchers need; a prefix unless it ends in '='. */
static const char *const inherited[] = {
    "PATH=",
    "HOME=",
    "USER=",
    "LOGNAME=",
    "LANG=",
    "LC_",
    "TZ=",
    "TMPDIR=",
    "XDG_",
    "LD_LIBRARY_PATH=",
    "CUDA_",
    "CUPTI_",
    "NVIDIA_",
    "CUBLAS_",
    "CUDNN_",
    "TRITON_",
    "TORCH",
    "PYTORCH_",
    "OMP_",
    "KBENCH_",
    "SLURM_CONF",
    "ASAN_OPTIONS=",
    "LSAN_OPTIONS=",
    "TSAN_OPTIONS=",
    "UBSAN_OPTIONS=",
    (LEFTOVERS_VARIABLE "="),
};
static const char *const secret_words[] = {"TOKEN", "SECRET", "PASSWORD", "KEY", "CREDENTIAL"};

static bool is_inherited(const char *entry)
{
    const size_t name_length = strcspn(entry, "=");
    for (size_t i = 0; i < COUNT_OF(secret_words); i++) {
        if (memmem(entry, name_length, secret_words[i], strlen(secret_words[i])))
            return false;
    }
    for (size_t i = 0; i < COUNT_OF(inherited); i++) {
        if (text_starts_with(entry, inherited[i]))
            return true;
    }
    return false;
}

bool child_inherits(const char *name)
{
    char *entry = text_format("%s=", name);
    const bool passed_on = is_inherited(entry);
    free(entry);
    return passed_on;
}

static void add_environment(const child_options *options, strv *env)
{
    for (char **entry = environ; *entry; entry++) {
        if (options->attached || is_inherited(*entry))
            strv_add(env, *entry);
    }
    for (const char *const *entry = options->env; entry && *entry; entry++) {
        char *name = text_format(SUPERVISOR_ENV_PREFIX "%.*s", (int)strcspn(*entry, "="), *entry);
        if (strchr(*entry, '='))
            strv_set(env, name, "%s", strchr(*entry, '=') + 1);
        free(name);
    }
}

static void add_command_line(const child_options *options, strv *argv)
{
    char *supervisor = paths_lib(SUPERVISOR_NAME);
    strv_add(argv, supervisor);
    free(supervisor);
    if (options->directory)
        strv_addf(argv, SUPERVISOR_DIRECTORY "%s", options->directory);
    if (options->relays)
        strv_add(argv, SUPERVISOR_RELAYS);
    if (options->spares_daemons)
        strv_add(argv, SUPERVISOR_SPARE_DAEMONS);
    if (confinement_is_in_force(options->confinement)) {
        const bool by_landlock = options->confinement->method == CONFINED_BY_LANDLOCK;
        strv_add(argv, by_landlock ? SUPERVISOR_LANDLOCK : SUPERVISOR_NAMESPACES);
        confinement_add_options(options->confinement, argv);
    }
    strv_add(argv, "--");
    strv_add_all(argv, options->argv);
}

/* `fds` become the supervisor's descriptors 0 to 3, except where they are -1. */
static bool spawn(pid_t *pid, const child_options *options, const int fds[4], kb_error *err)
{
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    for (int fd = 0; fd <= SUPERVISOR_FD; fd++) {
        if (fds[fd] >= 0)
            posix_spawn_file_actions_adddup2(&actions, fds[fd], fd);
    }
    if (options->input_file)
        posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, options->input_file, O_RDONLY, 0);
#if __GLIBC_PREREQ(2, 34)
    posix_spawn_file_actions_addclosefrom_np(&actions, SUPERVISOR_FD + 1);
#endif

    sigset_t none, all;
    sigemptyset(&none);
    sigfillset(&all);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK |
                                              POSIX_SPAWN_SETSIGDEF);

    strv argv = {0}, env = {0};
    add_command_line(options, &argv);
    add_environment(options, &env);
    const int failure = posix_spawn(pid, argv.items[0], &actions, &attributes,
                                    (char *const *)argv.items, (char *const *)env.items);
    if (failure)
        error_set(err, ERROR_UNAVAILABLE, "%s: %s", argv.items[0], strerror(failure));
    strv_free(&env);
    strv_free(&argv);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return !failure;
}

static void close_fd(int *fd)
{
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
}

static bool open_channels(child_process *child, bool with_pipes, int theirs[4], kb_error *err)
{
    int *const ours[3] = {&child->input, &child->output, &child->error};
    int ends[2];
    for (int fd = 0; with_pipes && fd < 3; fd++) {
        if (pipe2(ends, O_CLOEXEC) != 0)
            return error_set(err, ERROR_UNAVAILABLE, "%s", strerror(errno));
        *ours[fd] = ends[fd == STDIN_FILENO];
        theirs[fd] = ends[fd != STDIN_FILENO];
        fcntl(*ours[fd], F_SETFL, O_NONBLOCK);
    }
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return error_set(err, ERROR_UNAVAILABLE, "%s", strerror(errno));
    child->supervisor_fd = ends[0];
    theirs[SUPERVISOR_FD] = ends[1];
    return true;
}

static bool await_report(child_process *child, kb_error *err)
{
    supervisor_report report = {.failure = SUPERVISOR_NAME " has died"};
    while (recv(child->supervisor_fd, &report, sizeof report, 0) < 0 && errno == EINTR)
        continue;
    child->exec_errno = report.exec_errno;
    return !report.failure[0] || error_set(err, ERROR_UNAVAILABLE, "%s", report.failure);
}

static bool start(child_process *child, const child_options *options, kb_error *err)
{
    int theirs[] = {-1, -1, -1, -1};
    pid_t pid = 0;
    const bool spawned =
        open_channels(child, !options->attached, theirs, err) && spawn(&pid, options, theirs, err);
    for (size_t i = 0; i < COUNT_OF(theirs); i++)
        close_fd(&theirs[i]);
    if (spawned) {
        child->pid = pid;
        child->relays = options->relays;
        child->exit_fd = (int)syscall(SYS_pidfd_open, pid, 0);
    }
    if (spawned && await_report(child, err))
        return true;
    child_close(child);
    return error_prefix(err, "cannot start %s", options->argv[0]);
}

bool child_find_user(const char *user, child_account *account, kb_error *err)
{
    struct passwd entry, *found = NULL;
    char strings[16384];
    getpwnam_r(user, &entry, strings, sizeof strings, &found);
    if (!found)
        return error_set(err, ERROR_INVALID, "this machine has no user \"%s\"", user);
    *account = (child_account){.uid = entry.pw_uid, .gid = entry.pw_gid};
    text_copy(account->home, sizeof account->home, entry.pw_dir);
    return true;
}

/* posix_spawn() cannot change the user, and a threaded process cannot look up groups after fork(),
 * so util-linux's setpriv does it. It gets none of the child's own variables, since one such as
 * LD_PRELOAD would act before the privileges are gone. */
static bool start_as_user(child_process *child, const child_options *options, kb_error *err)
{
    child_account account = {0};
    if (!child_find_user(options->user, &account, err))
        return false;
    strv argv = {0};
    strv_add(&argv, "setpriv");
    strv_addf(&argv, "--reuid=%u", account.uid);
    strv_addf(&argv, "--regid=%u", account.gid);
    strv_add_all(&argv, STRV("--init-groups", "--inh-caps=-all", "--no-new-privs", "--", "env"));
    for (char **entry = environ; *entry; entry++) {
        if (text_starts_with(*entry, "XDG_"))
            strv_addf(&argv, "--unset=%.*s", (int)strcspn(*entry, "="), *entry);
    }
    if (options->confinement && options->confinement->is_sealed)
        strv_addf(&argv, "HOME=%s/" SEALED_USER_HOME, options->confinement->scratch);
    else
        strv_addf(&argv, "HOME=%s", account.home);
    strv_addf(&argv, "USER=%s", options->user);
    strv_addf(&argv, "LOGNAME=%s", options->user);
    strv_add_all(&argv, options->env);
    strv_add_all(&argv, options->argv);
    child_options wrapped = *options;
    wrapped.argv = argv.items;
    wrapped.env = NULL;
    const bool started = start(child, &wrapped, err);
    strv_free(&argv);
    return started;
}

bool child_start(child_process *child, const child_options *options, kb_error *err)
{
    *child =
        (child_process){.input = -1, .output = -1, .error = -1, .exit_fd = -1, .supervisor_fd = -1};
    return options->user ? start_as_user(child, options, err) : start(child, options, err);
}

bool child_has_ended(const child_process *child)
{
    siginfo_t info = {0};
    return !child->pid ||
           waitid(P_PID, (id_t)child->pid, &info, WEXITED | WNOHANG | WNOWAIT) != 0 ||
           info.si_pid != 0;
}

void child_close_input(child_process *child)
{
    close_fd(&child->input);
}

static void await_end(const child_process *child, int limit_ms)
{
    const int64_t deadline_ns = clock_monotonic_ns() + limit_ms * 1000000LL;
    while (!child_has_ended(child)) {
        const int left_ms = (int)((deadline_ns - clock_monotonic_ns()) / 1000000);
        if (left_ms <= 0)
            return;
        poll(&(struct pollfd){.fd = child->exit_fd, .events = POLLIN}, 1,
             child->exit_fd >= 0 ? left_ms : FALLBACK_POLL_MS);
    }
}

int child_stop(child_process *child, int grace_ms)
{
    int status = W_EXITCODE(0, SIGKILL);
    if (!child->pid)
        return status;
    await_end(child, grace_ms);
    close_fd(&child->supervisor_fd);
    kill(child->pid, SIGCONT); /* The child may have stopped its parent. */
    await_end(child, KILL_WAIT_MS + (child->relays ? SUPERVISOR_RELAY_GRACE_S * 1000 : 0));
    waitpid(child->pid, &status, WNOHANG);
    child->pid = 0;
    return status;
}

void child_close(child_process *child)
{
    child_stop(child, 0);
    close_fd(&child->input);
    close_fd(&child->output);
    close_fd(&child->error);
    close_fd(&child->exit_fd);
    close_fd(&child->supervisor_fd);
}

char *child_describe_status(int status)
{
    if (!WIFSIGNALED(status))
        return text_format("exited with status %d", WEXITSTATUS(status));
    const int number = WTERMSIG(status);
    if (!sigabbrev_np(number))
        return text_format("was killed by signal %d", number);
    return text_format("was killed by SIG%s (%s)", sigabbrev_np(number), sigdescr_np(number));
}
