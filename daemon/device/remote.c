#include "device/remote.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "util/paths.h"

const device_transport *transport_for(const config_device *wanted)
{
    static const device_transport *const transports[] = {
        [TRANSPORT_LOCAL] = &transport_local,
        [TRANSPORT_SLURM] = &transport_slurm,
        [TRANSPORT_SSH] = &transport_ssh,
    };
    return transports[wanted->remote_device.transport];
}

const device_transport *remote_transport(const remote *far)
{
    return far ? far->transport : &transport_local;
}

remote *remote_new(const config_device *wanted, const char *uuid)
{
    const device_transport *transport = transport_for(wanted);
    if (!transport->acquire)
        return NULL;
    remote *far = alloc_zeroed(1, sizeof *far);
    far->transport = transport;
    far->wanted = wanted;
    text_copy(far->uuid, sizeof far->uuid, uuid);
    const char *program = wanted->remote_device.kbenchd;
    text_copy(far->program, sizeof far->program, program ? program : "kbenchd");
    transport->init(far);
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

const config_device *remote_settings(const remote *far)
{
    return far->wanted;
}

const agent_report *remote_report(const remote *far)
{
    return &far->agent.report;
}

bool remote_is_held(const remote *far)
{
    return far && far->held;
}

bool remote_needs_acquire(const remote *far)
{
    return far && (!far->held || far->unreachable || agent_has_ended(&far->agent));
}

bool remote_can_be_lost(const remote *far)
{
    return remote_transport(far)->confirm != NULL;
}

agent_device remote_own_device(const remote *far)
{
    const agent_report *report = remote_report(far);
    agent_device own = {0};
    size_t matches = 0;
    for (size_t i = 0; i < report->device_count; i++) {
        const agent_device *dev = &report->devices[i];
        if (far->uuid[0] ? text_equal(dev->uuid, far->uuid)
                         : text_equal(dev->kind, far->wanted->kind)) {
            own = *dev;
            matches++;
        }
    }
    return matches == 1 ? own : (agent_device){0};
}

static child_options launcher_options(const remote *far, const strv *argv)
{
    return (child_options){.argv = argv->items,
                           .env = far->launcher_env.items,
                           .relays = true,
                           .spares_daemons = true};
}

bool remote_start_agent(remote *far, const strv *argv, double timeout_s, const child_watch *watch,
                        kb_error *err)
{
    const child_options how = launcher_options(far, argv);
    return agent_start(&far->agent, &how, timeout_s, watch, err);
}

bool remote_ask_agent(remote *far, const child_watch *watch, kb_error *err)
{
    if (far->unreachable)
        return error_set(err, ERROR_UNAVAILABLE, "there is no answer");
    far->unreachable = !agent_ask(&far->agent, watch, err);
    return !far->unreachable;
}

bool remote_acquire(remote *far, const char *name, const child_watch *watch, kb_error *err)
{
    if (!far || far->held)
        return true;
    far->held = far->transport->acquire(far, name, watch, err);
    if (!far->held)
        remote_release(far);
    return far->held;
}

bool remote_release(remote *far)
{
    if (!far)
        return true;
    agent_stop(&far->agent);
    far->held = far->unreachable = far->launcher_failed = false;
    return !far->transport->release || far->transport->release(far);
}

void remote_note_exit(remote *far, int exit_status)
{
    if (far && exit_status == REMOTE_LAUNCHER_FAILED)
        far->launcher_failed = true;
}

bool remote_confirm(remote *far, const char *failure, const child_watch *watch, kb_error *err)
{
    return far->transport->confirm(far, failure, watch, err);
}

bool remote_check_model(const remote *far, const char *model, kb_error *err)
{
    const device_transport *transport = remote_transport(far);
    return !transport->check_model || transport->check_model(far, model, err);
}

cJSON *remote_placement(const remote *far)
{
    cJSON *placement = cJSON_CreateObject();
    json_set_string(placement, "node", remote_report(far)->node);
    const char *uuid = remote_own_device(far).uuid;
    if (uuid)
        json_set_string(placement, "uuid", uuid);
    if (far->transport->add_placement)
        far->transport->add_placement(far, placement);
    return placement;
}

char *remote_lib_path(const remote *far, const char *local_path)
{
    char *ours = paths_lib("");
    char *path = far && text_starts_with(local_path, ours)
                     ? text_format("%s%s", remote_report(far)->lib, local_path + strlen(ours))
                     : text_dup(local_path);
    free(ours);
    return path;
}

char *remote_shared_folder(const remote *far, const char *local_folder)
{
    const device_transport *transport = remote_transport(far);
    char *resolved = transport->resolve_folder ? transport->resolve_folder(local_folder) : NULL;
    return resolved ? resolved : text_dup(local_folder);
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
    strv rules = {0};
    if (how->confinement && !far->transport->has_own_files)
        confinement_add_options(how->confinement, &rules);
    for (size_t i = 0; i < rules.count; i++)
        strv_addf(&command, "--confine=%s", rules.items[i]);
    strv_free(&rules);
    strv_add(&command, "--");
    strv_add_all(&command, how->argv);
    far->transport->add_command(far, command.items, words);
    const char *input_file = how->input_file;
    *how = launcher_options(far, words);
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
