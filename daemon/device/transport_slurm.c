/* A Slurm pool. The agent is the allocation's first step and keeps it alive; each command is a
 * further step. The nodes share our files. */
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "device/slurm.h"
#include "device/survey.h"
#include "util/log.h"

/* Slurm signals a job's steps one by one, so the agent may outlive a runner for a moment. */
enum { SIGNAL_SPREAD_MS = 200 };

/* One device for each job that the pool may run at once. */
static device_info *discover(const device_survey *survey, const config_device *wanted,
                             device_info *entry, size_t *count)
{
    survey_describe_remote(survey, wanted, entry);
    *count = entry->problem[0] ? 1 : (size_t)wanted->remote_device.slurm.jobs;
    device_info *items = survey_copies(entry, *count);
    for (size_t i = 0; *count > 1 && i < *count; i++)
        survey_number(&items[i], entry, i);
    return items;
}

static void init(remote *far)
{
    char own_path[PATH_MAX] = "";
    if (!far->wanted->remote_device.kbenchd &&
        readlink("/proc/self/exe", own_path, sizeof own_path - 1) >= 0)
        text_copy(far->program, sizeof far->program, own_path);
}

static bool probe(const remote *far, kb_error *err)
{
    return slurm_check_pool(&far->wanted->remote_device.slurm, err);
}

static bool check_model(const remote *far, const char *model, kb_error *err)
{
    return !model || strcasecmp(model, far->wanted->model) == 0 ||
           error_set(err, ERROR_UNAVAILABLE,
                     "Slurm handed out \"%s\" on %s, but the pool's model is \"%s\"; correct "
                     "that, or narrow its gres or partition",
                     model, remote_report(far)->node, far->wanted->model);
}

static bool check_grant(const remote *far, kb_error *err)
{
    if (!remote_report(far)->slurm_job)
        return error_set(err, ERROR_UNAVAILABLE, "srun did not set SLURM_JOB_ID");
    return check_model(far, remote_own_device(far).model, err);
}

static bool acquire(remote *far, const char *name, const child_watch *watch, kb_error *err)
{
    const slurm_name generated = slurm_new_name();
    text_copy(far->allocation.name, sizeof far->allocation.name, name ? name : generated.text);
    far->allocation.may_be_left = false;
    strv argv = {0};
    slurm_add_allocation(&argv, &far->wanted->remote_device.slurm, far->allocation.name);
    strv_add_all(&argv, STRV(far->program, "agent"));
    child_watch_note(watch, "waiting in Slurm's queue as %s", far->allocation.name);
    const int64_t start_ns = clock_monotonic_ns();
    const bool granted = remote_start_agent(far, &argv, 0, watch, err) && check_grant(far, err);
    far->allocation.submitted = far->agent.started;
    strv_free(&argv);
    if (!granted)
        return error_prefix(err, "cannot get an allocation in the pool \"%s\"", far->wanted->id);
    const double waited_ns = (double)(clock_monotonic_ns() - start_ns);
    far->allocation.waited_s = round(waited_ns / 1e6) / 1e3;
    child_watch_note(watch, "Slurm job %s has %s, after %s in the queue",
                     remote_report(far)->slurm_job, remote_report(far)->node,
                     text_duration(waited_ns).text);
    return true;
}

/* srun exits with 0 even if it could not tell the controller that the job is over. */
static bool release(remote *far)
{
    kb_error err;
    if (far->allocation.submitted && !slurm_cancel(far->allocation.name, &err)) {
        log_warning("the Slurm job %s may still be running: %s", far->allocation.name, err.message);
        far->allocation.may_be_left = true;
    }
    far->allocation.submitted = false;
    return !far->allocation.may_be_left;
}

static bool confirm(remote *far, const char *failure, const child_watch *watch, kb_error *err)
{
    const bool never_started = slurm_step_failed_to_start(failure);
    child_watch_interrupted(watch, SIGNAL_SPREAD_MS);
    if (slurm_job_is_running(remote_report(far)->slurm_job, watch, err) &&
        remote_ask_agent(far, watch, err) &&
        (!never_started || error_set(err, ERROR_UNAVAILABLE, "srun could not start a step in it")))
        return true;
    far->unreachable = true;
    return error_prefix(err, "Slurm job %s was lost", remote_report(far)->slurm_job);
}

static void add_placement(const remote *far, cJSON *placement)
{
    json_set_string(placement, "slurm_job", remote_report(far)->slurm_job);
    json_set_number(placement, "waited_s", far->allocation.waited_s);
}

/* A symbolic link to a shared folder may exist only on this machine. */
static char *resolve_folder(const char *folder)
{
    return realpath(folder, NULL);
}

static void add_command(const remote *far, const char *const *command, strv *argv)
{
    slurm_add_step(argv, &far->wanted->remote_device.slurm, remote_report(far)->slurm_job);
    strv_add_all(argv, command);
}

const device_transport transport_slurm = {
    .name = "slurm",
    .allocates = true,
    .discover = discover,
    .init = init,
    .probe = probe,
    .acquire = acquire,
    .release = release,
    .confirm = confirm,
    .check_model = check_model,
    .add_placement = add_placement,
    .resolve_folder = resolve_folder,
    .add_command = add_command,
};
