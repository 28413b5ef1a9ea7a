/* An SSH host, or any machine behind a launcher that takes a shell command as ssh does. The agent
 * and each command have a connection of their own. */
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"
#include "device/survey.h"

enum { CONNECT_TIMEOUT_S = 30, ANSWER_FRESH_MS = 3000 };

/* Fills `items` with the reported devices that the entry asks for, and returns how many. */
static size_t take_reported(const agent_report *report, const config_device *wanted,
                            const device_info *entry, device_info *items)
{
    const char *first_model = NULL;
    size_t count = 0;
    for (size_t i = 0; i < report->device_count; i++) {
        const agent_device *found = &report->devices[i];
        if (!found->model || !text_equal(found->kind, entry->kind) ||
            (wanted->uuid && !text_equal(found->uuid, wanted->uuid)))
            continue;
        device_info *dev = &items[count];
        if (found->uuid && !wanted->uuid)
            survey_number(dev, entry, count);
        text_copy(dev->uuid, sizeof dev->uuid, found->uuid ? found->uuid : "");
        text_copy(dev->model, sizeof dev->model, wanted->model ? wanted->model : found->model);
        first_model = first_model ? first_model : found->model;
        if (wanted->model && !text_equal(found->model, first_model))
            snprintf(dev->problem, sizeof dev->problem,
                     "it is a \"%.80s\", and \"model\" would store its results as a \"%.80s\"; "
                     "give each "
                     "GPU an entry with its \"uuid\"",
                     found->model, first_model);
        dev->total_bytes = found->total_bytes;
        count++;
    }
    return count;
}

/* Connects only if the configuration does not describe the device fully. An SSH host that cannot be
 * used stays listed, as one device with a problem. */
static device_info *discover(const device_survey *survey, const config_device *wanted,
                             device_info *entry, size_t *count)
{
    survey_describe_remote(survey, wanted, entry);
    *count = 1;
    if (entry->problem[0] || (wanted->model && (wanted->uuid || !device_is_gpu(entry))))
        return survey_copies(entry, 1);
    kb_error err;
    remote *far = remote_new(wanted, entry->uuid);
    const bool reached = remote_acquire(far, NULL, &(child_watch){.interrupt_fd = -1}, &err);
    const agent_report *report = remote_report(far);
    device_info *items = survey_copies(entry, report->device_count + 1);
    const size_t found = take_reported(report, wanted, entry, items);
    if (found == 0 && reached)
        error_set(&err, ERROR_UNAVAILABLE, "%s says: %s", report->node,
                  report->no_gpu ? report->no_gpu : "nothing");
    if (found == 0)
        text_copy(items->problem, sizeof items->problem, err.message);
    else
        *count = found;
    remote_free(far);
    return items;
}

static bool is_in_use(const device_info *dev, int own_runners, const child_watch *watch)
{
    remote *far = dev->remote;
    if (!watch)
        return clock_monotonic_ns() < far->in_use_until_ns;
    const bool in_use = far->held && far->uuid[0] && remote_ask_agent(far, watch, &(kb_error){0}) &&
                        remote_own_device(far).processes > own_runners + dev->resident_processes;
    far->in_use_until_ns = in_use ? clock_monotonic_ns() + ANSWER_FRESH_MS * INT64_C(1000000) : 0;
    return in_use;
}

static void init(remote *far)
{
    const char *agent_socket = getenv("SSH_AUTH_SOCK");
    if (agent_socket)
        strv_addf(&far->launcher_env, "SSH_AUTH_SOCK=%s", agent_socket);
}

static void add_command(const remote *far, const char *const *command, strv *argv)
{
    char *line = strv_quote(command);
    strv_add_all(argv, far->wanted->remote_device.ssh.launcher.items);
    strv_addf(argv, "exec %s", line);
    free(line);
}

static bool acquire(remote *far, const char *name, const child_watch *watch, kb_error *err)
{
    (void)name;
    strv argv = {0};
    add_command(far, STRV(far->program, "agent"), &argv);
    bool ok = remote_start_agent(far, &argv, CONNECT_TIMEOUT_S, watch, err);
    strv_free(&argv);
    if (ok && far->uuid[0] && !remote_own_device(far).uuid)
        ok = error_set(err, ERROR_UNAVAILABLE, "no GPU there has the UUID %s", far->uuid);
    return ok || error_prefix(err, "cannot use \"%s\"", far->wanted->id);
}

static bool confirm(remote *far, const char *failure, const child_watch *watch, kb_error *err)
{
    if (far->launcher_failed) {
        far->launcher_failed = false;
        return error_set(err, ERROR_UNAVAILABLE, "the launcher failed: %s",
                         failure ? failure : "a connection broke");
    }
    return remote_ask_agent(far, watch, err) ||
           error_prefix(err, "%s was lost", remote_report(far)->node);
}

const device_transport transport_ssh = {
    .name = "remote",
    .has_own_files = true,
    .discover = discover,
    .is_in_use = is_in_use,
    .init = init,
    .acquire = acquire,
    .confirm = confirm,
    .add_command = add_command,
};
