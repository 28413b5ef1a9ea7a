/* machine_check.h: after a project's command has failed, tells a fault of the machine from one of
 * the commit. It parses no error text. It runs a control command without any of the commit's code,
 * in the same folder, as the same user and behind the same launchers. */
#pragma once

#include "device/device.h"
#include "exec/project/checkout.h"

/* Whether the launchers work, the checkout's folder and TMPDIR have room, and `python` (which may
 * be NULL) starts. `dev` is NULL for a build. `failure` is the command's error; if the check
 * fails, `failure` becomes ERROR_UNAVAILABLE and gives both causes. */
bool machine_check(const checkout *co, const device_info *dev, const char *python,
                   const child_watch *watch, kb_error *failure);
