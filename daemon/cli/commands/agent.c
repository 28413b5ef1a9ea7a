/* The far end of device/remote.h: what a service starts on a Slurm node or on an SSH host. */
#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/nvml.h"
#include "base/version.h"
#include "cli/command.h"
#include "device/device.h"
#include "util/build_info.h"
#include "util/child.h"
#include "util/confinement_probe.h"
#include "util/paths.h"

enum { STATUS_CANNOT_START = 126, STATUS_NOT_FOUND = 127, STATUS_SIGNALLED = 128 };

static void print_report(const device_list *devices)
{
    char node[HOST_NAME_MAX + 1] = "";
    gethostname(node, sizeof node - 1);
    char *lib = paths_lib(""), *share = paths_share(""), *directory = getcwd(NULL, 0);
    cJSON *report = cJSON_CreateObject();
    json_set_string(report, "version", KBENCHD_VERSION);
    json_set_string(report, "commit", this_build.commit);
    json_set_string(report, "node", getenv("SLURMD_NODENAME") ? getenv("SLURMD_NODENAME") : node);
    json_set_string(report, "slurm_job", getenv("SLURM_JOB_ID"));
    json_set_string(report, "lib", lib);
    json_set_string(report, "share", share);
    json_set_string(report, "directory", directory ? directory : "/");
    json_set_string(report, "path", getenv("PATH"));
    json_set_string(report, "no_gpu", devices->no_gpu_reason);
    for (const device_info *dev = devices->items; dev < devices->items + devices->count; dev++) {
        cJSON *item = json_append(json_array_at(report, "devices"), device_to_json(dev));
        if (dev->uuid[0])
            json_set_integer(item, "processes", nvml_process_count(nvml_gpu_by_uuid(dev->uuid)));
    }
    char *line = json_print(report);
    puts(line);
    fflush(stdout);
    free(line);
    cJSON_Delete(report);
    free(directory);
    free(share);
    free(lib);
}

static exit_status report_until_end_of_input(void)
{
    kb_error err;
    config *defaults = config_read(NULL, &err);
    if (!defaults)
        return cli_fail(&err);
    device_list *devices = device_discover(defaults, true);
    for (int byte = '\n'; byte != EOF; byte = getchar()) {
        if (byte == '\n')
            print_report(devices);
    }
    device_list_free(devices);
    config_free(defaults);
    return EXIT_FINE;
}

/* NULL where the service gave no paths. */
static confinement *read_confinement(const cli_args *args)
{
    if (!cli_value(args, "confine"))
        return NULL;
    confinement *confined = alloc_zeroed(1, sizeof *confined);
    for (size_t i = 0; cli_value_at(args, "confine", i); i++) {
        if (!confinement_read_option(confined, cli_value_at(args, "confine", i))) {
            fprintf(stderr, "kbenchd: --confine cannot be %s\n", cli_value_at(args, "confine", i));
            exit(STATUS_CANNOT_START);
        }
    }
    kb_error err;
    if (!confinement_choose_method(confined, &err))
        fprintf(stderr, "warning: this node cannot confine the project's code: %s\n", err.message);
    return confined;
}

static void start_command(child_process *command, const cli_args *args)
{
    confinement *confined = read_confinement(args);
    strv argv = {0}, env = {0};
    for (size_t i = 0; cli_operand(args, i); i++)
        strv_add(&argv, cli_operand(args, i));
    for (size_t i = 0; cli_value_at(args, "env", i); i++) {
        strv_add(&env, cli_value_at(args, "env", i));
        if (text_starts_with(env.items[i], "PATH=")) /* the program is looked up in it */
            setenv("PATH", env.items[i] + strlen("PATH="), 1);
    }
    const child_options how = {.argv = argv.items,
                               .env = env.items,
                               .directory = cli_value(args, "directory"),
                               .attached = true,
                               .confinement = confined};
    kb_error err;
    const bool started = child_start(command, &how, &err);
    strv_free(&env);
    strv_free(&argv);
    confinement_free(confined);
    if (started)
        return;
    fprintf(stderr, "%s\n", err.message);
    exit(command->exec_errno == ENOENT ? STATUS_NOT_FOUND : STATUS_CANNOT_START);
}

/* When its client disconnects, sshd sends no signal and only closes the streams. */
static void await_end_or_hangup(const child_process *command, int signal_fd)
{
    struct signalfd_siginfo received = {.ssi_signo = SIGCHLD};
    while (received.ssi_signo == SIGCHLD && !child_has_ended(command)) {
        struct pollfd fds[] = {{.fd = STDOUT_FILENO}, {.fd = signal_fd, .events = POLLIN}};
        poll(fds, 2, -1);
        if (fds[0].revents || (fds[1].revents && read(signal_fd, &received, sizeof received) < 0))
            return;
    }
}

static exit_status supervise(const cli_args *args)
{
    sigset_t signals;
    sigemptyset(&signals);
    for (const int *number = (const int[]){SIGCHLD, SIGTERM, SIGINT, SIGHUP, 0}; *number; number++)
        sigaddset(&signals, *number);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    const int signal_fd = signalfd(-1, &signals, SFD_CLOEXEC);
    if (signal_fd < 0) {
        perror("kbenchd: cannot start a process");
        return EXIT_UNUSABLE;
    }
    child_process command;
    start_command(&command, args);
    await_end_or_hangup(&command, signal_fd);
    const int status = child_stop(&command, 0);
    if (WEXITSTATUS(status) == REMOTE_LAUNCHER_FAILED) {
        fprintf(stderr, "the command's own exit status was %d\n", REMOTE_LAUNCHER_FAILED);
        exit(REMOTE_LAUNCHER_FAILED - 1);
    }
    if (!WIFSIGNALED(status))
        exit(WEXITSTATUS(status));
    /* Neither ssh nor srun reports which signal killed the command, so we print it. */
    char *how = child_describe_status(status);
    fprintf(stderr, "the process %s\n", how);
    free(how);
    exit(STATUS_SIGNALLED + WTERMSIG(status));
}

static exit_status act(const cli_args *args)
{
    if (cli_operand(args, 0))
        return supervise(args);
    if (!cli_value(args, "env") && !cli_value(args, "directory") && !cli_value(args, "confine"))
        return report_until_end_of_input();
    kb_error err;
    error_set(&err, ERROR_INVALID, "each option needs a command");
    return cli_fail(&err);
}

static const cli_option options[] = {
    {.name = "directory", .value = "DIR", .help = "where the command runs"},
    {.name = "env",
     .value = "NAME=VALUE",
     .help = "an environment variable for the command",
     .repeats = true},
    {.name = "confine",
     .value = "RULE",
     .help = "a rule of the command's confinement",
     .repeats = true},
    {0},
};

const cli_command agent_command = {
    .name = "agent",
    .operands = "[-- COMMAND...]",
    .summary = "What a service starts on a Slurm node or an SSH host",
    .details = "Describes this machine, and again for each line of input. With a command it runs\n"
               "that instead, and kills it when nobody reads its output any more.",
    .options = options,
    .max_operands = 4096,
    .run = act,
};
