/* remote.h: the way to a device that is not on this machine: a place in a Slurm pool, or an
 * SSH host. While it is held, an agent there keeps the allocation or the connection, and commands
 * can run beside it. One thread uses it, but any may ask what kind it is, and for its settings. */
#pragma once

#include "config/config.h"
#include "util/child_run.h"

enum { REMOTE_LAUNCHER_FAILED = 255 }; /* ssh's exit status for a failure of its own */

typedef struct remote remote;

/* `wanted` must outlive it. `uuid` names an SSH host's GPU, and is otherwise empty. */
remote *remote_new(const config_device *wanted, const char *uuid);
void remote_free(remote *far); /* accepts NULL; releases it */

/* Each accepts NULL, which is a device of this machine. */
bool remote_is_pool(const remote *far);
bool remote_is_ssh_host(const remote *far);
bool remote_is_held(const remote *far); /* until it is released, even if it has been lost */

const config_device *remote_settings(const remote *far);

/* Connects, or waits in Slurm's queue for as long as that takes, unless it is held already.
 * `name` is the Slurm job's; NULL makes one up. */
bool remote_acquire(remote *far, const char *name, const child_watch *watch, kb_error *err);

/* Accepts NULL. False where a Slurm job may be left, because Slurm cannot be reached. */
bool remote_release(remote *far);

/* Whether it is known to be lost, without asking. Accepts NULL. */
bool remote_has_ended(const remote *far);

/* Takes the exit status of a process that remote_wrap() made. Each has a connection of its own,
 * which may break alone; the next remote_confirm() then says so. Accepts NULL. */
void remote_note_exit(remote *far, int exit_status);

/* Asks whether it is still ours, which tells a case's own failure from the machine's.
 * `failure` is the message about a process there, or NULL; it may be that of `err`. */
bool remote_confirm(remote *far, const char *failure, const child_watch *watch, kb_error *err);

/* Asks whether an SSH host's GPU has somebody on it besides our `own_runners`; false if not known.
 */
bool remote_ask_in_use(remote *far, int own_runners, const child_watch *watch);
bool remote_was_in_use(const remote *far); /* any thread: the answer, while it is fresh */

/* The rest is for one that is held. What `kbenchd agent` said of the machine, borrowed: */
const cJSON *remote_report(const remote *far);

/* Refuses a pool's device, as a report or a runner describes it, that is of another model. */
bool remote_check_model(const remote *far, const cJSON *device, kb_error *err);

/* A result's `placement`, which the caller frees. */
cJSON *remote_placement(const remote *far);

/* Where a file of ours from paths_lib() is there, or here if `far` is NULL. The caller frees it. */
char *remote_lib_path(const remote *far, const char *local_path);

/* Changes `how` so that its command runs there, with its variables and in its folder. It then
 * borrows from `words`, which the caller frees. With a NULL `far` it does nothing. */
bool remote_wrap(const remote *far, child_options *how, strv *words, kb_error *err);

/* child_run() there, or here if `far` is NULL. */
child_result remote_run(remote *far, const char *name, child_options how, double timeout_s,
                        const child_watch *watch, text_buffer *output, kb_error *err);
