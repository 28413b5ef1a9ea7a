/* namespaces.h: confinement by a user and a mount namespace, in which hidden paths are covered.
 *
 * The kernel refuses ptrace and /proc/PID/{environ,mem,root,cwd,fd} of any process outside the user
 * namespace (user_namespaces(7), ptrace(2)). The command cannot undo the mounts: it loses
 * CAP_SYS_ADMIN, and in a further user namespace they are locked (mount_namespaces(7)). */
#pragma once

#include <sys/types.h>

#include "supervisor/rules.h"

/* In this order: the command's process enters, the supervisor maps, the command's process mounts.
 */
bool namespaces_enter(kb_error *err);
bool namespaces_map_ids(pid_t pid, kb_error *err);
bool namespaces_mount(const path_rules *rules, kb_error *err);
