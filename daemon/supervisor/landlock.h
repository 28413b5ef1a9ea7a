/* landlock.h: confinement by Landlock, for where user namespaces are refused: in most containers,
 * and by Ubuntu 24.04's AppArmor rules. It also refuses ptrace and /proc/PID/{environ,mem,root,cwd,
 * fd} of any process outside the sandbox (landlock(7)).
 *
 * Landlock only allows, and a right on a folder holds for all that is in it. So a folder above a
 * hidden or read-only path takes no new entries, and the names in a hidden folder can be listed. */
#pragma once

#include "supervisor/rules.h"

bool landlock_confine(const path_rules *rules, kb_error *err); /* needs PR_SET_NO_NEW_PRIVS */
