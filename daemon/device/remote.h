/* remote.h: the connection to a device on another machine: an allocation in a Slurm pool, or an SSH
 * host. While it is held, an agent runs there and commands can run beside the agent. A NULL
 * `remote` is this machine, and every function accepts it unless its comment says "held".
 * One thread uses a `remote`, but any thread may ask for its transport and its settings. */
#pragma once

#include "device/transport.h"

enum { REMOTE_LAUNCHER_FAILED = 255 }; /* ssh's exit status for a failure of its own */

const device_transport *transport_for(const config_device *wanted);
const device_transport *remote_transport(const remote *far);

/* NULL for a device of this machine. `wanted` must outlive the result. `uuid` names an SSH host's
 * GPU, and is otherwise empty. */
remote *remote_new(const config_device *wanted, const char *uuid);
void remote_free(remote *far); /* also releases it */

const config_device *remote_settings(const remote *far); /* not for this machine */

/* Connects, or waits in Slurm's queue without a time limit. Does nothing if already held.
 * `name` is the Slurm job's name; NULL generates one. */
bool remote_acquire(remote *far, const char *name, const child_watch *watch, kb_error *err);

/* False if a Slurm job may be left, because Slurm cannot be reached. */
bool remote_release(remote *far);

bool remote_is_held(const remote *far);       /* until it is released, even after it was lost */
bool remote_needs_acquire(const remote *far); /* it is not held, or is known to be lost */
bool remote_can_be_lost(const remote *far);

/* Takes the exit status of a process from remote_wrap(). Over SSH each process has its own
 * connection, which can break alone; the next remote_confirm() reports that. */
void remote_note_exit(remote *far, int exit_status);

/* Held: asks whether the machine is still ours, to tell a case's failure from the machine's.
 * `failure` is the error of a process there, or NULL. It may point into `err`. */
bool remote_confirm(remote *far, const char *failure, const child_watch *watch, kb_error *err);

/* Refuses a device of another model than the pool's. `model` may be NULL. */
bool remote_check_model(const remote *far, const char *model, kb_error *err);

/* Held: what the agent last reported. */
const agent_report *remote_report(const remote *far);

/* Held: a result's `placement`, which the caller frees. */
cJSON *remote_placement(const remote *far);

/* The path there of a file from paths_lib(), and of a shared folder. The caller frees each. */
char *remote_lib_path(const remote *far, const char *local_path);
char *remote_shared_folder(const remote *far, const char *local_folder);

/* Changes `how` so that its command runs there, with its variables and in its folder. `how` then
 * borrows from `words`, which the caller frees. */
bool remote_wrap(const remote *far, child_options *how, strv *words, kb_error *err);

/* child_run() on that machine. */
child_result remote_run(remote *far, const char *name, child_options how, double timeout_s,
                        const child_watch *watch, text_buffer *output, kb_error *err);

/* For the transports. */

/* Starts the agent with `argv` and checks its first report. A `timeout_s` of 0 is no limit. */
bool remote_start_agent(remote *far, const strv *argv, double timeout_s, const child_watch *watch,
                        kb_error *err);
bool remote_ask_agent(remote *far, const child_watch *watch, kb_error *err);

/* Our device in the agent's report; all zero unless exactly one matches. */
agent_device remote_own_device(const remote *far);
