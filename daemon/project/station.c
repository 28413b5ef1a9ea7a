#include "project/station.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/alloc.h"
#include "project/builds.h"
#include "project/script_run.h"
#include "suite/case.h"

struct station {
    executor *ex;
    script_setting setting;
    runner_code code;
    char *cache_folder;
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

bool station_use(station *st, const checkout *co, const char *cache_root, bool retune,
                 kb_error *err)
{
    executor_set_code(st->ex, NULL);
    free(st->cache_folder);
    st->cache_folder = co && cache_root ? cache_folder_of(cache_root, st->setting.dev) : NULL;
    st->setting.co = co;
    st->setting.cache_folder = st->cache_folder;
    if (!co)
        return true;
    st->code = checkout_code(co);
    st->code.cache_directory = st->cache_folder;
    executor_set_code(st->ex, &st->code);
    /* Here and not in the runner, as scripts use the folder too. */
    return !retune || !st->cache_folder ||
           project_remove_folder(co->project, st->cache_folder, err);
}

executor_status station_run(station *st, const cJSON *bench_case, cJSON **results, kb_error *err)
{
    executor_status status;
    cJSON *result = NULL;
    *results = cJSON_CreateArray();
    if (case_is_script(bench_case)) {
        executor_release(st->ex); /* the script gets the whole device */
        status =
            script_run(&st->setting, bench_case, *results) ? EXECUTOR_DONE : EXECUTOR_INTERRUPTED;
    } else {
        status = executor_run(st->ex, bench_case, &result, err);
        json_append(*results, result);
    }
    cJSON_ArrayForEach (result, *results)
        case_annotate(bench_case, result);
    return status;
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
