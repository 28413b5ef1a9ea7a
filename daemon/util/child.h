/* child.h: a child process in its own process group, with default signals, no descriptors but its
 * three pipes, and an environment that holds none of our secrets. It runs under kbench-supervisor,
 * so nothing that it starts outlives it, or us. One thread uses a child. */
#pragma once

#include <sys/types.h>

#include "base/error.h"
#include "base/text.h"
#include "util/confinement.h"

typedef struct {
    const char *const *argv; /* ends with NULL; argv[0] is looked up in PATH */
    const char *const *env;  /* "NAME=value" to add or replace, ending with NULL; may be NULL */
    const char *directory;   /* NULL for ours */
    const char *user;        /* whom it runs as, which takes root's privileges; NULL for us */
    const char *input_file;  /* what it reads in place of our pipe; may be NULL */
    bool relays; /* it stands for a process elsewhere, which it gets time to end before a kill */
    bool
        spares_daemons; /* others may share what it detaches, such as ssh's ControlPersist master */
    bool attached;      /* it gets our streams and our whole environment, and has no pipes */
    const confinement *confinement; /* may be NULL */
    double max_silence_s; /* child_run() stops it after so long without output; 0 for no limit */
} child_options;

typedef struct {
    pid_t pid;                /* its supervisor's; 0 once that has been reaped */
    int input, output, error; /* our ends of its pipes, which never block; -1 once closed */
    int exit_fd;              /* polls readable once it has ended; -1 on a kernel without pidfd */
    int supervisor_fd;        /* closing it stops the child */
    int exec_errno;           /* why its program could not be executed; else 0 */
    bool relays;
} child_process;

typedef struct {
    uid_t uid;
    gid_t gid;
    char home[256];
} child_account;
bool child_find_user(const char *user, child_account *account, kb_error *err);

bool child_start(child_process *child, const child_options *options, kb_error *err);
bool child_has_ended(const child_process *child);
void child_close_input(child_process *child);

/* Waits up to `grace_ms` for it to end, kills all that is left of it, and returns its wait
 * status. The pipes stay readable until child_close(). */
int child_stop(child_process *child, int grace_ms);
void child_close(child_process *child); /* stops it first if need be */

/* "was killed by SIGSEGV (Segmentation fault)" or "exited with status 3". The caller frees it. */
char *child_describe_status(int status);

/* Whether children get this variable of the service's environment. */
bool child_inherits(const char *name);
