/* machine_check.h: after a project's command has failed, tells a fault of the machine from one of
 * the commit. No message is read: a control command that holds none of the commit's code runs in
 * the same folder, as the same user and behind the same launchers. */
#pragma once

#include "device/device.h"
#include "exec/project/checkout.h"

/* Whether the launchers work, the checkout's folder and TMPDIR have room, and `python` (which may
 * be NULL) starts. `dev` is NULL for a build. `failure` is the command's error; where the check
 * fails it becomes ERROR_UNAVAILABLE and says both. */
bool machine_check(const checkout *co, const device_info *dev, const char *python,
                   const child_watch *watch, kb_error *failure);

/* For a build command that ended as `ended`: makes `failure` ERROR_INVALID where the commit is at
 * fault, and ERROR_UNAVAILABLE where the machine is. */
void machine_classify_build(const checkout *co, child_result ended, const child_watch *watch,
                            kb_error *failure);
