#include "exec/runner_pool.h"

#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/machine.h"
#include "exec/runner/protocol.h"

/* An idle runner's memory, until one reports its own. With PyTorch for CUDA and Triton it is 0.6
 * GB. */
enum { ASSUMED_IDLE_BYTES = 1 << 30 };

void runner_pool_init(runner_pool *pool, const device_info *dev, runner_log_fn *log,
                      void *log_context)
{
    *pool = (runner_pool){.dev = dev,
                          .watch = {eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), log, log_context}};
}

void runner_pool_stop_current(runner_pool *pool)
{
    runner_stop(pool->current);
    pool->current = NULL;
    pool->runners_alive = pool->parked != NULL;
}

void runner_pool_stop_parked(runner_pool *pool)
{
    runner_stop(pool->parked);
    pool->parked = NULL;
    pool->runners_alive = pool->current != NULL;
}

void runner_pool_stop_both(runner_pool *pool)
{
    runner_pool_stop_parked(pool);
    runner_pool_stop_current(pool);
}

static void stop_spares(runner_pool *pool)
{
    for (size_t i = 0; i < pool->spare_count; i++)
        runner_hang_up(pool->spares[i]);
    while (pool->spare_count > 0)
        runner_stop(pool->spares[--pool->spare_count]);
}

void runner_pool_set_code(runner_pool *pool, const runner_code *code)
{
    runner_pool_stop_both(pool);
    stop_spares(pool);
    pool->has_greeted = false;
    pool->idle_bytes = ASSUMED_IDLE_BYTES;
    pool->code = code;
}

void runner_pool_destroy(runner_pool *pool)
{
    runner_pool_set_code(pool, NULL);
    cJSON_Delete(pool->baseline_plugins);
    cJSON_Delete(pool->software);
    close(pool->watch.interrupt_fd);
}

void runner_pool_choose(runner_pool *pool, const cJSON *baseline_plugins, bool needs_python)
{
    pool->needs_python = needs_python;
    if (pool->for_baseline != (baseline_plugins != NULL)) {
        runner *const last = pool->current;
        pool->current = pool->parked;
        pool->parked = last;
        pool->for_baseline = !pool->for_baseline;
    }
    if (baseline_plugins && !cJSON_Compare(baseline_plugins, pool->baseline_plugins, true)) {
        runner_pool_stop_current(pool);
        cJSON_Delete(pool->baseline_plugins);
        pool->baseline_plugins = json_copy(baseline_plugins);
    }
}

runner_status runner_pool_stop_if_failed(runner_pool *pool, runner_status status)
{
    if (status != RUNNER_REPLIED)
        runner_pool_stop_current(pool);
    return status;
}

static runner *launch(const runner_pool *pool, kb_error *err)
{
    const device_info *dev = pool->dev;
    char *visible = text_format("CUDA_VISIBLE_DEVICES=%s", dev->uuid);
    const char *const env[] = {dev->uuid[0] ? visible : NULL, NULL};
    const runner_options options = {.launcher = dev->launcher,
                                    .remote = dev->remote,
                                    .env = env,
                                    .watch = pool->watch,
                                    .code = pool->code,
                                    .python = pool->needs_python,
                                    .profiled = pool->profiling};
    runner *r = runner_start(&options, err);
    free(visible);
    if (r)
        protocol_send_hello(r, pool->code, pool->for_baseline ? pool->baseline_plugins : NULL);
    return r;
}

static runner *take_spare(runner_pool *pool)
{
    while (pool->spare_count > 0) {
        runner *spare = pool->spares[--pool->spare_count];
        if (runner_is_ready(spare))
            return spare;
        runner_stop(spare);
    }
    return NULL;
}

static runner_status begin_starting(runner_pool *pool, kb_error *err)
{
    const device_info *dev = pool->dev;
    if (dev->problem[0]) {
        error_set(err, ERROR_UNAVAILABLE, "%s", dev->problem);
        return RUNNER_REFUSED;
    }
    if (!remote_acquire(dev->remote, NULL, &pool->watch, err))
        return pool->interrupted ? RUNNER_INTERRUPTED : RUNNER_CRASHED;
    pool->runners_alive = 1 + (pool->parked != NULL);
    pool->current = pool->for_baseline ? NULL : take_spare(pool);
    pool->is_starting = !pool->current;
    if (pool->is_starting)
        pool->current = launch(pool, err);
    return runner_pool_stop_if_failed(pool, pool->current ? RUNNER_REPLIED : RUNNER_ABSENT);
}

static runner_status finish_starting(runner_pool *pool, kb_error *err)
{
    int64_t idle_bytes = 0;
    const runner_status status = pool->is_starting
                                     ? protocol_receive_hello(pool->current, &idle_bytes, err)
                                     : RUNNER_REPLIED;
    if (pool->is_starting && !pool->for_baseline) {
        pool->has_greeted = true;
        pool->idle_bytes = idle_bytes;
    }
    pool->plugins_refused = status == RUNNER_REFUSED;
    return runner_pool_stop_if_failed(pool, status);
}

static runner_status open_device(runner_pool *pool, kb_error *err)
{
    open_reply opened;
    runner_status status = protocol_open(pool->current, pool->dev, pool->profiling, &opened, err);
    if (status == RUNNER_REPLIED && device_transport_of(pool->dev)->allocates) {
        text_copy(pool->gpu_uuid, sizeof pool->gpu_uuid, opened.uuid ? opened.uuid : "");
        text_copy(pool->place, sizeof pool->place,
                  opened.uuid ? opened.uuid : remote_report(pool->dev->remote)->node);
    }
    if (!remote_check_model(pool->dev->remote, opened.model, err))
        status = RUNNER_REFUSED;
    cJSON_Delete(pool->software);
    pool->software = json_copy(opened.software);
    cJSON_Delete(opened.json);
    return runner_pool_stop_if_failed(pool, status);
}

runner_status runner_pool_open(runner_pool *pool, kb_error *err)
{
    runner_status status = begin_starting(pool, err);
    if (status == RUNNER_REPLIED)
        status = finish_starting(pool, err);
    return status == RUNNER_REPLIED ? open_device(pool, err) : status;
}

runner_status runner_pool_ensure_open(runner_pool *pool, kb_error *err)
{
    /* A runner that died between two cases must not fail the next case. */
    if (pool->current && !runner_is_ready(pool->current))
        runner_pool_stop_current(pool);
    /* A Python runner stays after the case that needed it, because it hosts C impls too. */
    if (pool->current && pool->needs_python && !runner_hosts_python(pool->current))
        runner_pool_stop_current(pool);
    return pool->current ? RUNNER_REPLIED : runner_pool_open(pool, err);
}

bool runner_pool_opens_without_python(runner_pool *pool)
{
    const bool needed_python = pool->needs_python;
    pool->needs_python = false;
    const runner_status status = runner_pool_open(pool, &(kb_error){0});
    pool->needs_python = needed_python;
    return status != RUNNER_REFUSED;
}

/* Not behind a launcher, which may allow only one process at a time, as a container with a fixed
 * name does. */
static bool can_have_spares(const runner_pool *pool)
{
    return pool->is_starting && pool->idle_bytes > 0 && runner_needs_python(pool->code) &&
           !remote_can_be_lost(pool->dev->remote) &&
           !(pool->dev->launcher && pool->dev->launcher[0]) &&
           !(pool->code->launcher && pool->code->launcher[0]);
}

/* Starts as many spares as the CPUs can load in parallel, within a quarter of the free memory. It
 * starts one fewer before the first attempt, which may be the only one and must not be delayed. */
static void launch_spares(runner_pool *pool)
{
    if (!can_have_spares(pool))
        return;
    const int64_t by_cpus = machine_cpu_count() / 2 - !pool->has_greeted,
                  by_memory = machine_free_bytes() / (8 * pool->idle_bytes);
    for (int64_t i = 0; i < MAX_SPARES && i < by_cpus && i < by_memory; i++) {
        runner *spare = launch(pool, &(kb_error){0});
        if (spare)
            pool->spares[pool->spare_count++] = spare;
    }
}

/* No spare may still be loading when a case is measured. */
static void await_spares(runner_pool *pool)
{
    size_t kept = 0;
    for (size_t i = 0; i < pool->spare_count; i++) {
        int64_t idle_bytes = 0;
        if (protocol_receive_hello(pool->spares[i], &idle_bytes, &(kb_error){0}) ==
                RUNNER_REPLIED &&
            idle_bytes > 0)
            pool->spares[kept++] = pool->spares[i];
        else
            runner_stop(pool->spares[i]);
    }
    pool->spare_count = kept;
}

void runner_pool_open_both(runner_pool *own, runner_pool *other)
{
    kb_error ignored;
    runner_pool *opening[2];
    size_t count = 0;
    if (!own->current) {
        if (begin_starting(own, &ignored) != RUNNER_REPLIED)
            return;
        opening[count++] = own;
    }
    if (begin_starting(other, &ignored) == RUNNER_REPLIED)
        opening[count++] = other;
    for (size_t i = 0; i < count; i++)
        launch_spares(opening[i]);
    for (size_t i = 0; i < count; i++)
        finish_starting(opening[i], &ignored);
    for (size_t i = 0; i < count; i++) {
        if (opening[i]->is_starting)
            await_spares(opening[i]);
    }
    /* One after the other. In two contexts that are created at once, a kernel of 5 us with a cold
     * cache runs up to 3% apart, and differently each time. */
    for (size_t i = 0; i < count; i++) {
        if (opening[i]->current)
            open_device(opening[i], &ignored);
    }
}
