#include "exec/case_runner.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/alloc.h"
#include "exec/clean_reference.h"
#include "exec/project/builds.h"
#include "exec/project/ssh_build.h"
#include "exec/repeat.h"
#include "exec/result.h"
#include "exec/script_run.h"
#include "suite/case.h"

/* A case that never fits in an allocation, or brings its node down, must not be tried for ever. */
enum { MAX_LOSSES = 5 };

struct case_runner {
    executor *ex;
    script_setting setting;
    runner_code code;
    char *cache_folder;
    const checkout *to_send; /* sources that the SSH host has yet to build */
    checkout on_ssh_host;
    bool retune;
    int losses; /* how often in a row the device was lost */
};

case_runner *case_runner_new(const device_info *dev, runner_log_fn *log, void *log_context)
{
    case_runner *cr = alloc_zeroed(1, sizeof *cr);
    cr->ex = executor_new(dev, log, log_context);
    cr->setting = (script_setting){
        .dev = dev, .watch = {eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), log, log_context}};
    return cr;
}

void case_runner_free(case_runner *cr)
{
    if (!cr)
        return;
    executor_free(cr->ex);
    ssh_build_close(&cr->on_ssh_host);
    close(cr->setting.watch.interrupt_fd);
    free(cr->cache_folder);
    free(cr);
}

static char *cache_folder_of(const char *root, const device_info *dev)
{
    char *folder = text_format("%s/%s", root, dev->model[0] ? dev->model : dev->kind);
    for (char *at = folder + strlen(root) + 1; *at; at++)
        *at = isalnum((unsigned char)*at) ? *at : '-';
    return folder;
}

static void set_code(case_runner *cr, const checkout *co, const char *cache_root)
{
    executor_set_code(cr->ex, NULL);
    free(cr->cache_folder);
    cr->cache_folder = co && cache_root ? cache_folder_of(cache_root, cr->setting.dev) : NULL;
    cr->setting.co = co;
    cr->setting.cache_folder = cr->cache_folder;
    if (!co)
        return;
    cr->code = checkout_code(co);
    cr->code.cache_directory = cr->cache_folder;
    executor_set_code(cr->ex, &cr->code);
}

bool case_runner_use(case_runner *cr, const checkout *co, const char *cache_root, bool retune,
                     kb_error *err)
{
    const bool on_ssh_host = device_transport_of(cr->setting.dev)->has_own_files;
    char *shared = cache_root ? remote_shared_folder(cr->setting.dev->remote, cache_root) : NULL;
    set_code(cr, on_ssh_host ? NULL : co, shared);
    free(shared);
    ssh_build_close(&cr->on_ssh_host);
    cr->to_send = on_ssh_host ? co : NULL;
    cr->retune = retune;
    cr->losses = 0;
    /* The daemon empties the cache, and not the runner, because scripts use it too. */
    return !retune || !cr->cache_folder ||
           project_remove_folder(co->project, cr->cache_folder, err);
}

void case_runner_open_both(case_runner *own, case_runner *other, const bench_case *wanted)
{
    if (!own->to_send && !other->to_send)
        executor_open_both(own->ex, other->ex, wanted);
}

static executor_status run_case(case_runner *cr, const bench_case *wanted, cJSON *results,
                                kb_error *err)
{
    if (wanted->script) {
        executor_release(cr->ex); /* the script gets the whole device */
        return script_run(&cr->setting, wanted, results, err);
    }
    cJSON *result = NULL;
    const executor_status status =
        clean_reference_run(cr->ex, cr->setting.dev, wanted, &result, err);
    json_append(results, result);
    return status;
}

/* Acquires the device and builds the code there if needed. Returns REASON_NONE on success. */
static result_reason prepare_device(case_runner *cr, kb_error *err)
{
    remote *far = cr->setting.dev->remote;
    const child_watch *watch = &cr->setting.watch;
    if (child_watch_interrupted(watch, 0) || !remote_acquire(far, NULL, watch, err))
        return REASON_MACHINE;
    if (!cr->to_send)
        return REASON_NONE;
    set_code(cr, NULL, NULL);
    ssh_build_close(&cr->on_ssh_host);
    const ssh_build_status status = ssh_build_open(&cr->on_ssh_host, far, cr->to_send, watch, err);
    if (status != SSH_BUILD_READY)
        return status == SSH_BUILD_COMMAND_FAILED ? REASON_BUILD : REASON_MACHINE;
    char *cache_root = ssh_build_cache_root(&cr->on_ssh_host);
    set_code(cr, &cr->on_ssh_host, cache_root);
    free(cache_root);
    if (cr->retune && !ssh_build_remove(&cr->on_ssh_host, cr->cache_folder, watch, err))
        return REASON_MACHINE;
    cr->to_send = NULL;
    return REASON_NONE;
}

static executor_status replace_results(cJSON *results, cJSON *result, executor_status status)
{
    while (results->child)
        cJSON_DeleteItemFromArray(results, 0);
    json_append(results, result);
    return status;
}

/* Asks whether the device is still ours after an error, which may be the machine's, and after every
 * script, because a script that Slurm ends may still exit with 0. */
static executor_status run_and_detect_loss(case_runner *cr, const bench_case *wanted,
                                           cJSON *results, kb_error *err)
{
    const device_info *dev = cr->setting.dev;
    const child_watch *watch = &cr->setting.watch;
    const result_reason reason = prepare_device(cr, err);
    executor_status status = EXECUTOR_NO_DEVICE;
    if (reason != REASON_NONE)
        json_append(results, result_unmeasured(wanted, dev, reason, err->message));
    else
        status = run_case(cr, wanted, results, err);
    const bench_result last = result_read_last(results);
    const bool in_doubt =
        status != EXECUTOR_INTERRUPTED && (wanted->script || last.outcome.status == STATUS_ERROR ||
                                           last.outcome.reason == REASON_MACHINE);
    const bool lost = in_doubt && remote_is_held(dev->remote) &&
                      !child_watch_interrupted(watch, 0) &&
                      !remote_confirm(dev->remote, last.message, watch, err);
    if (in_doubt && child_watch_interrupted(watch, 0))
        return replace_results(results, result_cancelled(wanted, dev), EXECUTOR_INTERRUPTED);
    cr->losses = lost ? cr->losses + 1 : 0;
    if (!lost)
        return status;
    child_watch_note(watch, "%s", err->message);
    if (cr->losses >= MAX_LOSSES)
        error_prefix(err, "one case was interrupted %d times in a row", cr->losses);
    return replace_results(results, result_unmeasured(wanted, dev, REASON_MACHINE, err->message),
                           cr->losses >= MAX_LOSSES ? EXECUTOR_NO_DEVICE : EXECUTOR_LOST);
}

executor_status case_runner_run(case_runner *cr, const bench_case *wanted, cJSON **results,
                                kb_error *err)
{
    const device_info *dev = cr->setting.dev;
    *results = cJSON_CreateArray();
    const executor_status status = remote_can_be_lost(dev->remote)
                                       ? run_and_detect_loss(cr, wanted, *results, err)
                                       : run_case(cr, wanted, *results, err);
    cJSON *result;
    cJSON_ArrayForEach (result, *results) {
        case_annotate(wanted->detail, result);
        repeat_update_seed(result);
        if (!remote_is_held(dev->remote))
            continue;
        cJSON *placement = json_set(result, "placement", remote_placement(dev->remote));
        if (*executor_gpu_uuid(cr->ex))
            json_set_string(placement, "uuid", executor_gpu_uuid(cr->ex));
    }
    return status;
}

executor_status case_runner_run_alone(case_runner *cr, const bench_case *wanted, cJSON **results,
                                      kb_error *err)
{
    executor_status status;
    while ((status = case_runner_run(cr, wanted, results, err)) == EXECUTOR_LOST) {
        cJSON_Delete(*results);
        executor_release(cr->ex);
        remote_release(cr->setting.dev->remote);
    }
    return status;
}

const char *case_runner_cache_folder(const case_runner *cr)
{
    return cr->cache_folder;
}

const runner_code *case_runner_code(const case_runner *cr)
{
    return cr->setting.co ? &cr->code : NULL;
}

const device_info *case_runner_device(const case_runner *cr)
{
    return cr->setting.dev;
}

const child_watch *case_runner_watch(const case_runner *cr)
{
    return &cr->setting.watch;
}

executor *case_runner_executor(const case_runner *cr)
{
    return cr->ex;
}

void case_runner_interrupt(case_runner *cr)
{
    executor_interrupt(cr->ex);
    eventfd_write(cr->setting.watch.interrupt_fd, 1);
}

void case_runner_resume(case_runner *cr)
{
    executor_resume(cr->ex);
    eventfd_read(cr->setting.watch.interrupt_fd, &(eventfd_t){0});
}
