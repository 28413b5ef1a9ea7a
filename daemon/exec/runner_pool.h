/* runner_pool.h: the runner processes of one executor: the current one, a parked one, and spares
 * that are started ahead of time. Only the executor's thread may use it, except for the atomics. */
#pragma once

#include <stdatomic.h>

#include "device/device.h"
#include "exec/runner/runner.h"

/* The spares and the current runner cover the five or six attempts that confirm a change. */
enum { MAX_SPARES = 5 };

typedef struct {
    const device_info *dev;
    child_watch watch;
    const runner_code *code;
    bool profiling; /* new runners start with CUPTI off */
    /* A baseline has its own runner, so that other impls' code cannot affect it. Cases alternate
     * between the two runners, and the idle one is parked here. */
    runner *current, *parked;
    bool for_baseline, needs_python, plugins_refused; /* of `current` */
    cJSON *baseline_plugins;
    bool is_starting;           /* `current` has yet to answer its hello */
    runner *spares[MAX_SPARES]; /* these have loaded their plug-ins, but not opened the device */
    size_t spare_count;
    bool has_greeted;   /* a runner of this code has answered a hello */
    int64_t idle_bytes; /* as from protocol_receive_hello() */
    cJSON *software;    /* as the last runner to open the device reported it */
    /* For a pool: the UUID of the GPU last opened, and where it is: that UUID, or else the node. */
    char gpu_uuid[96], place[96];
    atomic_bool interrupted;
    atomic_int runners_alive;
} runner_pool;

void runner_pool_init(runner_pool *pool, const device_info *dev, runner_log_fn *log,
                      void *log_context);
void runner_pool_destroy(runner_pool *pool);

/* Ends every runner, spares included. */
void runner_pool_set_code(runner_pool *pool, const runner_code *code);

/* Makes `current` the baseline's runner if `baseline_plugins` is given, or else the ordinary one.
 * It starts nothing, so `current` may be NULL afterwards. */
void runner_pool_choose(runner_pool *pool, const cJSON *baseline_plugins, bool needs_python);

/* Both start a runner and open the device with it. The first needs `current` to be NULL. The second
 * keeps `current` if that is fit for the chosen case. */
runner_status runner_pool_open(runner_pool *pool, kb_error *err);
runner_status runner_pool_ensure_open(runner_pool *pool, kb_error *err);

/* Starts both pools' runners and spares in parallel, ignoring errors. `other` must have no runner.
 */
void runner_pool_open_both(runner_pool *own, runner_pool *other);

/* After a Python runner was refused the device: tells whether Python or the device is at fault. */
bool runner_pool_opens_without_python(runner_pool *pool);

void runner_pool_stop_current(runner_pool *pool);
void runner_pool_stop_parked(runner_pool *pool);
void runner_pool_stop_both(runner_pool *pool); /* the current and the parked one */

/* Gives `status` back. After any failed request, the next case gets a fresh process. */
runner_status runner_pool_stop_if_failed(runner_pool *pool, runner_status status);
