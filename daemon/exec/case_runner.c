#include "exec/case_runner.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/alloc.h"
#include "exec/builds.h"
#include "exec/result.h"
#include "exec/script_run.h"
#include "exec/ssh_build.h"
#include "suite/case.h"

/* A case that never fits in an allocation, or brings its node down, must not be tried for ever. */
enum { MOST_LOSSES = 5 };

struct station {
    executor *ex;
    script_setting setting;
    runner_code code;
    char *cache_folder;
    const checkout *to_send; /* until the device's box has built it, as `on_box` */
    checkout on_box;
    bool retune;
    int losses; /* of the device, in a row */
};

station *station_new(const device_info *dev, runner_log_fn *log, void *log_context)
{
    station *st = alloc_zeroed(1, sizeof *st);
    st->ex = executor_new(dev, log, log_context);
    st->setting = (script_setting){
        .dev = dev, .watch = {eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), log, log_context}};
    return st;
}

void station_free(station *st)
{
    if (!st)
        return;
    executor_free(st->ex);
    box_close(&st->on_box);
    close(st->setting.watch.interrupt_fd);
    free(st->cache_folder);
    free(st);
}

static char *cache_folder_of(const char *root, const device_info *dev)
{
    char *folder = text_format("%s/%s", root, dev->model[0] ? dev->model : dev->kind);
    for (char *at = folder + strlen(root) + 1; *at; at++)
        *at = isalnum((unsigned char)*at) ? *at : '-';
    return folder;
}

static void set_code(station *st, const checkout *co, const char *cache_root)
{
    executor_set_code(st->ex, NULL);
    free(st->cache_folder);
    st->cache_folder = co && cache_root ? cache_folder_of(cache_root, st->setting.dev) : NULL;
    st->setting.co = co;
    st->setting.cache_folder = st->cache_folder;
    if (!co)
        return;
    st->code = checkout_code(co);
    st->code.cache_directory = st->cache_folder;
    executor_set_code(st->ex, &st->code);
}

bool station_use(station *st, const checkout *co, const char *cache_root, bool retune,
                 kb_error *err)
{
    const bool on_box = remote_is_box(st->setting.dev->remote);
    /* A node sees the shared folder that a link leads to, and not the link. */
    char *shared =
        cache_root && remote_is_pool(st->setting.dev->remote) ? realpath(cache_root, NULL) : NULL;
    set_code(st, on_box ? NULL : co, shared ? shared : cache_root);
    free(shared);
    box_close(&st->on_box);
    st->to_send = on_box ? co : NULL;
    st->retune = retune;
    st->losses = 0;
    /* Here and not in the runner, as scripts use the folder too. */
    return !retune || !st->cache_folder ||
           project_remove_folder(co->project, st->cache_folder, err);
}

void station_open_both(station *own, station *other, const cJSON *bench_case)
{
    if (!own->to_send && !other->to_send)
        executor_open_both(own->ex, other->ex, bench_case);
}

static executor_status run_here_or_there(station *st, const cJSON *bench_case, cJSON *results,
                                         kb_error *err)
{
    if (case_is_script(bench_case)) {
        executor_release(st->ex); /* the script gets the whole device */
        return script_run(&st->setting, bench_case, results, err);
    }
    cJSON *result = NULL;
    const executor_status status = executor_run(st->ex, bench_case, &result, err);
    json_append(results, result);
    return status;
}

/* Holds the device and gets the code there. Gives NULL, or the reason for result_stopped(). */
static const char *move_in(station *st, kb_error *err)
{
    remote *far = st->setting.dev->remote;
    const child_watch *watch = &st->setting.watch;
    if (child_watch_interrupted(watch, 0) || !remote_acquire(far, NULL, watch, err))
        return "machine";
    if (!st->to_send)
        return NULL;
    set_code(st, NULL, NULL);
    box_close(&st->on_box);
    const box_status status = box_open(&st->on_box, far, st->to_send, watch, err);
    if (status != BOX_READY)
        return status == BOX_BUILD_FAILED ? "build" : "machine";
    char *cache_root = box_cache_root(&st->on_box);
    set_code(st, &st->on_box, cache_root);
    free(cache_root);
    if (st->retune && !box_remove(&st->on_box, st->cache_folder, watch, err))
        return "machine";
    st->to_send = NULL;
    return NULL;
}

static executor_status replace_results(cJSON *results, cJSON *result, executor_status status)
{
    while (results->child)
        cJSON_DeleteItemFromArray(results, 0);
    json_append(results, result);
    return status;
}

/* An error may be the machine's and not the case's; and a script that Slurm ends may exit 0. */
static executor_status run_elsewhere(station *st, const cJSON *bench_case, cJSON *results,
                                     kb_error *err)
{
    const device_info *dev = st->setting.dev;
    const child_watch *watch = &st->setting.watch;
    const char *reason = move_in(st, err);
    executor_status status = EXECUTOR_NO_DEVICE;
    if (reason)
        json_append(results, result_stopped(bench_case, dev, reason, err->message));
    else
        status = run_here_or_there(st, bench_case, results, err);
    const cJSON *last = cJSON_GetArrayItem(results, cJSON_GetArraySize(results) - 1);
    const bool in_doubt =
        status != EXECUTOR_INTERRUPTED &&
        (case_is_script(bench_case) || text_equal(json_string(last, "status"), "error") ||
         text_equal(json_string(last, "reason"), "machine"));
    const bool lost = in_doubt && remote_is_held(dev->remote) &&
                      !child_watch_interrupted(watch, 0) &&
                      !remote_confirm(dev->remote, json_string(last, "message"), watch, err);
    if (in_doubt && child_watch_interrupted(watch, 0))
        return replace_results(
            results, result_skipped(bench_case, dev, "cancelled", "the run was cancelled"),
            EXECUTOR_INTERRUPTED);
    st->losses = lost ? st->losses + 1 : 0;
    if (!lost)
        return status;
    child_watch_note(watch, "%s", err->message);
    if (st->losses >= MOST_LOSSES)
        error_prefix(err, "one case was cut short %d times in a row", st->losses);
    return replace_results(results, result_skipped(bench_case, dev, "machine", err->message),
                           st->losses >= MOST_LOSSES ? EXECUTOR_NO_DEVICE : EXECUTOR_LOST);
}

executor_status station_run(station *st, const cJSON *bench_case, cJSON **results, kb_error *err)
{
    const device_info *dev = st->setting.dev;
    *results = cJSON_CreateArray();
    const executor_status status = dev->remote ? run_elsewhere(st, bench_case, *results, err)
                                               : run_here_or_there(st, bench_case, *results, err);
    cJSON *result;
    cJSON_ArrayForEach (result, *results) {
        case_annotate(bench_case, result);
        if (!remote_is_held(dev->remote))
            continue;
        cJSON *placement = json_set(result, "placement", remote_placement(dev->remote));
        if (*executor_gpu_uuid(st->ex))
            json_set_string(placement, "uuid", executor_gpu_uuid(st->ex));
    }
    return status;
}

executor_status station_run_alone(station *st, const cJSON *bench_case, cJSON **results,
                                  kb_error *err)
{
    executor_status status;
    while ((status = station_run(st, bench_case, results, err)) == EXECUTOR_LOST) {
        cJSON_Delete(*results);
        executor_release(st->ex);
        remote_release(st->setting.dev->remote);
    }
    return status;
}

const device_info *station_device(const station *st)
{
    return st->setting.dev;
}

const child_watch *station_watch(const station *st)
{
    return &st->setting.watch;
}

executor *station_executor(const station *st)
{
    return st->ex;
}

void station_interrupt(station *st)
{
    executor_interrupt(st->ex);
    eventfd_write(st->setting.watch.interrupt_fd, 1);
}

void station_resume(station *st)
{
    executor_resume(st->ex);
    eventfd_read(st->setting.watch.interrupt_fd, &(eventfd_t){0});
}
