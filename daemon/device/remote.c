#include "device/remote.h"

#include <limits.h>
#include <math.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "device/agent.h"
#include "device/slurm.h"
#include "util/log.h"
#include "util/paths.h"

enum { CONNECT_TIMEOUT_S = 30, ANSWER_FRESH_MS = 3000 };
/* Slurm signals a job's steps one by one, so the agent may outlive a runner for a moment. */
enum { SIGNAL_SPREAD_MS = 200 };

struct remote {
    const config_device *wanted;
    char uuid[96], program[PATH_MAX];
    strv launcher_env;
    agent keeper;
    bool held, unreachable, launcher_failed;
    slurm_name name; /* of the latest Slurm job */
    bool may_be_left;
    double waited_s;
    _Atomic int64_t in_use_until_ns;
};

remote *remote_new(const config_device *wanted, const char *uuid)
{
    remote *far = alloc_zeroed(1, sizeof *far);
    far->wanted = wanted;
    text_copy(far->uuid, sizeof far->uuid, uuid);
    const char *program = wanted->remote_device.kbenchd;
    if (program || remote_is_ssh_host(far) ||
        readlink("/proc/self/exe", far->program, PATH_MAX - 1) < 0)
        text_copy(far->program, sizeof far->program, program ? program : "kbenchd");
    if (remote_is_ssh_host(far) && getenv("SSH_AUTH_SOCK"))
        strv_addf(&far->launcher_env, "SSH_AUTH_SOCK=%s", getenv("SSH_AUTH_SOCK"));
    return far;
}

void remote_free(remote *far)
{
    if (!far)
        return;
    remote_release(far);
    strv_free(&far->launcher_env);
    free(far);
}

bool remote_is_pool(const remote *far)
{
    return far && far->wanted->remote_device.slurm;
}

bool remote_is_ssh_host(const remote *far)
{
    return far && far->wanted->remote_device.remote;
}

bool remote_is_held(const remote *far)
{
    return far && far->held;
}

const config_device *remote_settings(const remote *far)
{
    return far->wanted;
}

const cJSON *remote_report(const remote *far)
{
    return far->keeper.report;
}

/* The one that is ours among those of the report; NULL where that cannot be told. */
static const cJSON *own_device(const remote *far)
{
    const cJSON *item, *found = NULL;
    cJSON_ArrayForEach (item, json_get(remote_report(far), "devices")) {
        if (far->uuid[0] ? !text_equal(json_string(item, "uuid"), far->uuid)
                         : !text_equal(json_string(item, "kind"), far->wanted->kind))
            continue;
        if (found)
            return NULL;
        found = item;
    }
    return found;
}

bool remote_check_model(const remote *far, const cJSON *device, kb_error *err)
{
    const char *model = json_string(device, "model");
    return !remote_is_pool(far) || !model || strcasecmp(model, far->wanted->model) == 0 ||
           error_set(err, ERROR_UNAVAILABLE,
                     "Slurm handed out \"%s\" on %s, but the pool's model is \"%s\"; correct "
                     "that, or narrow its gres or partition",
                     model, json_string(remote_report(far), "node"), far->wanted->model);
}

/* srun takes words as they are. An SSH host's launcher takes one line for a shell, as ssh does. */
static child_options launch(const remote *far, strv *argv, const char *const *command)
{
    if (remote_is_pool(far)) {
        strv_add_all(argv, command);
    } else {
        char *line = strv_quote(command);
        /* Left alone, ssh would outlive a service that is killed, and so would its command. */
        strv_add_all(argv, STRV("/proc/self/exe", "agent", "--launcher", "--"));
        strv_add_json(argv, json_get(far->wanted->remote_device.remote, "launcher"));
        strv_addf(argv, "exec %s", line);
        free(line);
    }
    return (child_options){.argv = argv->items, .env = far->launcher_env.items, .relays = true};
}

static bool check_report(const remote *far, kb_error *err)
{
    for (const char *const *key = STRV("node", "lib", "share", "directory"); *key; key++) {
        if (!json_string(remote_report(far), *key))
            return error_set(err, ERROR_UNAVAILABLE, "kbenchd there did not give its %s", *key);
    }
    if (remote_is_pool(far) && !json_string(remote_report(far), "slurm_job"))
        return error_set(err, ERROR_UNAVAILABLE, "srun did not set SLURM_JOB_ID");
    if (far->uuid[0] && !own_device(far))
        return error_set(err, ERROR_UNAVAILABLE, "no GPU there has the UUID %s", far->uuid);
    return remote_check_model(far, own_device(far), err);
}

bool remote_acquire(remote *far, const char *name, const child_watch *watch, kb_error *err)
{
    if (far->held)
        return true;
    strv argv = {0};
    const bool pool = remote_is_pool(far);
    if (pool) {
        far->name = slurm_new_name();
        far->may_be_left = false;
        if (name)
            text_copy(far->name.text, sizeof far->name.text, name);
        slurm_add_allocation(&argv, &far->wanted->remote_device, far->name.text);
        child_watch_note(watch, "waiting in Slurm's queue as %s", far->name.text);
    }
    const child_options how = launch(far, &argv, STRV(far->program, "agent"));
    const int64_t start_ns = clock_monotonic_ns();
    far->held = agent_start(&far->keeper, &how, pool ? 0 : CONNECT_TIMEOUT_S, watch, err) &&
                check_report(far, err);
    strv_free(&argv);
    const double waited_ns = (double)(clock_monotonic_ns() - start_ns);
    far->waited_s = round(waited_ns / 1e6) / 1e3;
    if (far->held && pool)
        child_watch_note(watch, "Slurm job %s has %s, after %s in the queue",
                         json_string(remote_report(far), "slurm_job"),
                         json_string(remote_report(far), "node"), text_duration(waited_ns).text);
    if (far->held)
        return true;
    remote_release(far);
    return error_prefix(err, pool ? "cannot get a place in the pool \"%s\"" : "cannot use \"%s\"",
                        far->wanted->id);
}

bool remote_release(remote *far)
{
    if (!far)
        return true;
    const bool submitted = far->keeper.started;
    agent_stop(&far->keeper);
    far->held = far->unreachable = far->launcher_failed = false;
    kb_error err;
    /* srun exits with 0 even where it could not tell the controller that the job is over. */
    if (submitted && remote_is_pool(far) && !slurm_cancel(far->name.text, &err)) {
        log_warning("the Slurm job %s may be left: %s", far->name.text, err.message);
        far->may_be_left = true;
    }
    return !far->may_be_left;
}

bool remote_has_ended(const remote *far)
{
    return remote_is_held(far) && (far->unreachable || agent_has_ended(&far->keeper));
}

static bool ask_keeper(remote *far, const child_watch *watch, kb_error *err)
{
    if (far->unreachable)
        return error_set(err, ERROR_UNAVAILABLE, "there is no answer");
    far->unreachable = !agent_ask(&far->keeper, watch, err);
    return !far->unreachable;
}

void remote_note_exit(remote *far, int exit_status)
{
    if (remote_is_ssh_host(far) && exit_status == REMOTE_LAUNCHER_FAILED)
        far->launcher_failed = true;
}

bool remote_confirm(remote *far, const char *failure, const child_watch *watch, kb_error *err)
{
    if (far->launcher_failed) {
        far->launcher_failed = false;
        return error_set(err, ERROR_UNAVAILABLE, "the launcher failed: %s",
                         failure ? failure : "a connection broke");
    }
    if (remote_is_ssh_host(far))
        return ask_keeper(far, watch, err) ||
               error_prefix(err, "%s was lost", json_string(remote_report(far), "node"));
    const bool never_started = slurm_is_blamed_by(failure);
    child_watch_interrupted(watch, SIGNAL_SPREAD_MS);
    if (slurm_job_is_running(json_string(remote_report(far), "slurm_job"), watch, err) &&
        ask_keeper(far, watch, err) &&
        (!never_started || error_set(err, ERROR_UNAVAILABLE, "srun could not start a step in it")))
        return true;
    far->unreachable = true;
    return error_prefix(err, "Slurm job %s was lost", json_string(remote_report(far), "slurm_job"));
}

bool remote_ask_in_use(remote *far, int own_runners, const child_watch *watch)
{
    const bool in_use = far->held && far->uuid[0] && ask_keeper(far, watch, &(kb_error){0}) &&
                        json_integer(own_device(far), "processes", 0) >
                            own_runners + far->wanted->resident_processes;
    far->in_use_until_ns = in_use ? clock_monotonic_ns() + ANSWER_FRESH_MS * INT64_C(1000000) : 0;
    return in_use;
}

bool remote_was_in_use(const remote *far)
{
    return clock_monotonic_ns() < far->in_use_until_ns;
}

cJSON *remote_placement(const remote *far)
{
    cJSON *placement = cJSON_CreateObject();
    json_set_string(placement, "node", json_string(remote_report(far), "node"));
    if (json_string(own_device(far), "uuid"))
        json_set_string(placement, "uuid", json_string(own_device(far), "uuid"));
    if (remote_is_pool(far)) {
        json_set_string(placement, "slurm_job", json_string(remote_report(far), "slurm_job"));
        json_set_number(placement, "waited_s", far->waited_s);
    }
    return placement;
}

char *remote_lib_path(const remote *far, const char *local_path)
{
    char *ours = paths_lib("");
    char *path =
        far && text_starts_with(local_path, ours)
            ? text_format("%s%s", json_string(remote_report(far), "lib"), local_path + strlen(ours))
            : text_dup(local_path);
    free(ours);
    return path;
}

bool remote_wrap(const remote *far, child_options *how, strv *words, kb_error *err)
{
    if (!far)
        return true;
    if (how->user)
        return error_set(err, ERROR_INVALID,
                         "a project with a \"user\" runs only on this machine: on \"%s\" its code "
                         "would have the service's account",
                         far->wanted->id);
    strv command = {0};
    strv_add_all(&command, STRV(far->program, "agent"));
    if (how->directory)
        strv_addf(&command, "--directory=%s", how->directory);
    for (const char *const *entry = how->env; entry && *entry; entry++)
        strv_addf(&command, "--env=%s", *entry);
    strv_add(&command, "--");
    strv_add_all(&command, how->argv);
    if (remote_is_pool(far))
        slurm_add_step(words, json_string(remote_report(far), "slurm_job"));
    const char *input_file = how->input_file;
    *how = launch(far, words, command.items);
    how->input_file = input_file;
    strv_free(&command);
    return true;
}

child_result remote_run(remote *far, const char *name, child_options how, double timeout_s,
                        const child_watch *watch, text_buffer *output, kb_error *err)
{
    strv words = {0};
    const child_result ended = remote_wrap(far, &how, &words, err)
                                   ? child_run(name, &how, timeout_s, watch, output, err)
                                   : CHILD_RESULT_NOT_STARTED;
    strv_free(&words);
    remote_note_exit(far, ended.exit_status);
    return ended;
}
