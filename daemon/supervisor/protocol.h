/* protocol.h: what util/child.c and kbench-supervisor agree on.
 *
 *   kbench-supervisor [OPTION...] -- COMMAND...
 *
 * SUPERVISOR_FD is a socket to the parent. The supervisor sends one supervisor_report on it, and
 * ends the command once the parent has closed it or has died. */
#pragma once

#define SUPERVISOR_NAME "kbench-supervisor"

/* The command's own variables come with this prefix. LD_PRELOAD and its like then do not act on
 * the supervisor, which is not confined, and no value shows in a command line. */
#define SUPERVISOR_ENV_PREFIX "KBENCHD_SET_"

#define SUPERVISOR_DIRECTORY "--directory="
#define SUPERVISOR_RELAYS "--relays"
#define SUPERVISOR_SPARE_DAEMONS "--spare-daemons"
#define SUPERVISOR_NAMESPACES "--namespaces"
#define SUPERVISOR_LANDLOCK "--landlock"
#define SUPERVISOR_HIDDEN "--hidden="
#define SUPERVISOR_READ_ONLY "--read-only="
#define SUPERVISOR_WRITABLE "--writable="
#define SUPERVISOR_SCRATCH "--scratch="

enum {
    SUPERVISOR_FD = 3,
    SUPERVISOR_RELAY_GRACE_S = 10, /* between SIGTERM and SIGKILL, for SUPERVISOR_RELAYS */
};

typedef struct {
    int exec_errno;    /* where the command's program could not be executed; else 0 */
    char failure[512]; /* empty once the command runs */
} supervisor_report;
