/* kbench-supervisor: the parent of every command that kbenchd starts. It confines the command if
 * asked, and ends with the command's status. When the command ends, or kbenchd says stop or dies,
 * it kills all that the command started. As a subreaper it inherits orphans, so setsid and double
 * forks do not escape. It is a program of its own so that it is quick to start, has one thread, and
 * holds none of the service's memory. */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/text.h"
#include "supervisor/confine.h"
#include "supervisor/namespaces.h"
#include "supervisor/protocol.h"

typedef struct {
    char **argv;
    const char *directory;
    bool relays, spares_daemons;
    confine_options confine;
} command;

static const char *value_of(const char *word, const char *option)
{
    return text_starts_with(word, option) ? word + strlen(option) : NULL;
}

static bool read_option(command *cmd, const char *word, kb_error *err)
{
    static const char *const rule_options[] = {[PATH_HIDDEN] = SUPERVISOR_HIDDEN,
                                               [PATH_READ_ONLY] = SUPERVISOR_READ_ONLY,
                                               [PATH_WRITABLE] = SUPERVISOR_WRITABLE};
    for (path_access access = PATH_HIDDEN; access <= PATH_WRITABLE; access++) {
        const char *path = value_of(word, rule_options[access]);
        if (path)
            return rules_add(&cmd->confine.rules, path, access, err);
    }
    if (value_of(word, SUPERVISOR_DIRECTORY))
        cmd->directory = value_of(word, SUPERVISOR_DIRECTORY);
    else if (value_of(word, SUPERVISOR_SCRATCH))
        cmd->confine.scratch = value_of(word, SUPERVISOR_SCRATCH);
    else if (text_equal(word, SUPERVISOR_NAMESPACES))
        cmd->confine.method = METHOD_NAMESPACES;
    else if (text_equal(word, SUPERVISOR_LANDLOCK))
        cmd->confine.method = METHOD_LANDLOCK;
    else if (text_equal(word, SUPERVISOR_RELAYS))
        cmd->relays = true;
    else if (text_equal(word, SUPERVISOR_SPARE_DAEMONS))
        cmd->spares_daemons = true;
    else
        return error_set(err, ERROR_INVALID, SUPERVISOR_NAME " has no option %s", word);
    return true;
}

static bool read_options(command *cmd, char **words, kb_error *err)
{
    for (; *words && !text_equal(*words, "--"); words++) {
        if (!read_option(cmd, *words, err))
            return false;
    }
    /* Landlock cannot refuse connect(), so such a rule would only close the folders above it. */
    if (cmd->confine.method == METHOD_LANDLOCK)
        rules_remove_sockets(&cmd->confine.rules);
    cmd->argv = *words ? words + 1 : words;
    return *cmd->argv || error_set(err, ERROR_INVALID, SUPERVISOR_NAME " needs a command");
}

static void take_own_variables(void)
{
    for (size_t i = 0; environ[i];) {
        const char *entry = environ[i], *own = value_of(entry, SUPERVISOR_ENV_PREFIX);
        if (!own || !strchr(own, '=')) {
            i++;
            continue;
        }
        char *name = text_format("%.*s", (int)strcspn(entry, "="), entry);
        unsetenv(name);
        setenv(name + strlen(SUPERVISOR_ENV_PREFIX), strchr(own, '=') + 1, 1);
        free(name);
    }
}

static void send_report(int fd, int exec_errno, const char *failure)
{
    supervisor_report report = {.exec_errno = exec_errno};
    text_copy(report.failure, sizeof report.failure, failure);
    send(fd, &report, sizeof report, MSG_NOSIGNAL);
}

/* An empty report asks the supervisor for the maps of ids. */
static bool enter_namespaces(int supervisor_fd, kb_error *err)
{
    if (!namespaces_enter(err))
        return false;
    send_report(supervisor_fd, 0, "");
    return recv(supervisor_fd, &(char){0}, 1, 0) == 1 ||
           error_set(err, ERROR_UNAVAILABLE, "the supervisor has gone");
}

/* A confined command enters even our own folder anew: ".." from the old one would lead under the
 * mounts. */
static bool enter_directory(const command *cmd, kb_error *err)
{
    char *ours = cmd->confine.method == METHOD_NAMESPACES ? getcwd(NULL, 0) : NULL;
    if (cmd->confine.method == METHOD_NAMESPACES && (!ours || chdir(ours) != 0) && chdir("/") != 0)
        abort();
    free(ours);
    return !cmd->directory || chdir(cmd->directory) == 0 ||
           error_set(err, ERROR_UNAVAILABLE, "cannot enter %s: %s", cmd->directory,
                     strerror(errno));
}

static _Noreturn void become(const command *cmd, int supervisor_fd)
{
    /* The program is looked up in kbenchd's PATH, not in the command's. */
    char *lookup_env[] = {getenv("PATH") ? text_format("PATH=%s", getenv("PATH")) : NULL, NULL};
    setpgid(0, 0);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    take_own_variables();
    kb_error err;
    const bool confined =
        (cmd->confine.method != METHOD_NAMESPACES || enter_namespaces(supervisor_fd, &err)) &&
        (cmd->confine.method == METHOD_NONE || confine_self(&cmd->confine, &err));
    if (confined && enter_directory(cmd, &err)) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        char **env = environ;
        environ = lookup_env;
        execvpe(cmd->argv[0], cmd->argv, env);
        send_report(supervisor_fd, errno, strerror(errno));
    } else {
        send_report(supervisor_fd, 0, err.message);
    }
    _exit(EXIT_FAILURE);
}

/* Gives the command's pid, or 0 with the failure in `report`. */
static pid_t start(const command *cmd, supervisor_report *report)
{
    int ends[2];
    const pid_t pid = socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) ? -1 : fork();
    if (pid < 0) {
        text_copy(report->failure, sizeof report->failure, strerror(errno));
        return 0;
    }
    close(ends[pid == 0 ? 0 : 1]);
    if (pid == 0)
        become(cmd, ends[1]);
    /* A successful exec closes the socket. */
    while (!report->failure[0] && recv(ends[0], report, sizeof *report, 0) > 0) {
        kb_error err;
        if (report->failure[0])
            break;
        if (namespaces_map_ids(pid, &err))
            send(ends[0], "", 1, MSG_NOSIGNAL);
        else
            text_copy(report->failure, sizeof report->failure, err.message);
    }
    close(ends[0]);
    if (report->failure[0])
        waitpid(pid, NULL, 0);
    return report->failure[0] ? 0 : pid;
}

/* Reaps orphans. The command is left unreaped, so that its group's id is not given out again. */
static bool has_ended(pid_t pid)
{
    for (;;) {
        siginfo_t info = {0};
        waitid(P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT);
        if (info.si_pid == 0 || info.si_pid == pid)
            return info.si_pid == pid;
        waitpid(info.si_pid, NULL, 0);
    }
}

/* False if any signal but SIGCHLD came first, or `parent_fd` was closed. */
static bool await_end(pid_t pid, int signal_fd, int parent_fd)
{
    while (!has_ended(pid)) {
        struct pollfd fds[] = {{.fd = parent_fd, .events = POLLIN},
                               {.fd = signal_fd, .events = POLLIN}};
        poll(fds, COUNT_OF(fds), -1);
        struct signalfd_siginfo received = {.ssi_signo = SIGCHLD};
        if (fds[0].revents || (fds[1].revents && read(signal_fd, &received, sizeof received) < 0) ||
            received.ssi_signo != SIGCHLD)
            return false;
    }
    return true;
}

static bool is_our_child(const char *pid)
{
    char path[300], line[256] = "";
    snprintf(path, sizeof path, "/proc/%s/stat", pid);
    const int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    /* The line is "PID (NAME) STATE PARENT ...". */
    const char *name_end = read(fd, line, sizeof line - 1) > 0 ? strrchr(line, ')') : NULL;
    close(fd);
    return name_end && strtol(name_end + strlen(") S "), NULL, 10) == getpid();
}

static bool kill_children(void)
{
    bool any = false;
    DIR *dir = opendir("/proc");
    for (const struct dirent *entry; dir && (entry = readdir(dir));) {
        const pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        if (pid > 0 && is_our_child(entry->d_name))
            any |= kill(pid, SIGKILL) == 0;
    }
    if (dir)
        closedir(dir);
    return any;
}

/* The children of each that dies become ours. It stops at those that we may not kill. */
static void kill_descendants(void)
{
    for (pid_t reaped; (reaped = waitpid(-1, NULL, WNOHANG)) >= 0;) {
        if (reaped == 0 && (!kill_children() || wait(NULL) < 0))
            return;
    }
}

static _Noreturn void exit_like(int status)
{
    if (WIFSIGNALED(status)) {
        prctl(PR_SET_DUMPABLE, 0); /* The command's core file is the one that is wanted. */
        sigset_t fatal;
        sigemptyset(&fatal);
        sigaddset(&fatal, WTERMSIG(status));
        raise(WTERMSIG(status));
        sigprocmask(SIG_UNBLOCK, &fatal, NULL);
    }
    _exit(WIFEXITED(status) ? WEXITSTATUS(status) : EXIT_FAILURE);
}

static _Noreturn void supervise(const command *cmd, pid_t pid, int signal_fd)
{
    const bool ended = await_end(pid, signal_fd, SUPERVISOR_FD);
    if (!ended && cmd->relays && kill(pid, SIGTERM) == 0) {
        alarm(SUPERVISOR_RELAY_GRACE_S);
        await_end(pid, signal_fd, -1);
    }
    kill(-pid, SIGKILL);
    kill(pid, SIGKILL); /* It may have left its group. */
    int status = 0;
    waitpid(pid, &status, 0);
    if (!cmd->spares_daemons)
        kill_descendants();
    exit_like(status);
}

int main(int argc, char **argv)
{
    if (argc < 1 || fcntl(SUPERVISOR_FD, F_SETFD, FD_CLOEXEC) != 0) {
        fputs(SUPERVISOR_NAME " is a part of kbenchd, which starts it\n", stderr);
        return EXIT_FAILURE;
    }
    sigset_t signals;
    sigemptyset(&signals);
    for (const int *each = (const int[]){SIGCHLD, SIGTERM, SIGINT, SIGHUP, SIGALRM, 0}; *each;
         each++)
        sigaddset(&signals, *each);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    const int signal_fd = signalfd(-1, &signals, SFD_CLOEXEC);
    prctl(PR_SET_CHILD_SUBREAPER, 1);

    kb_error err;
    static command cmd;
    if ((signal_fd < 0 && !error_set(&err, ERROR_UNAVAILABLE, "%s", strerror(errno))) ||
        !read_options(&cmd, argv + 1, &err)) {
        send_report(SUPERVISOR_FD, 0, err.message);
        return EXIT_FAILURE;
    }
    supervisor_report report = {0};
    const pid_t pid = start(&cmd, &report);
    for (int fd = 0; fd < 3; fd++)
        close(fd); /* so that kbenchd sees the command close them */
    send_report(SUPERVISOR_FD, report.exec_errno, report.failure);
    if (!pid)
        return EXIT_FAILURE;
    supervise(&cmd, pid, signal_fd);
}
