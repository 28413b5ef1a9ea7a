#include "queue/worker.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "exec/case_runner.h"
#include "exec/result.h"
#include "gate/pairing.h"
#include "queue/availability.h"
#include "queue/cancel.h"
#include "queue/changed_cases.h"
#include "queue/job_code.h"
#include "queue/policy.h"
#include "queue/remote_lease.h"
#include "queue/run_output.h"
#include "queue/script_results.h"
#include "store/runs/half_pair.h"
#include "store/runs/pairs.h"
#include "store/runs/run_log.h"
#include "suite/case.h"
#include "util/log.h"
#include "util/thread.h"
#include "util/wakeup.h"

enum { STORE_RETRY_MS = 2000, SLURM_RETRY_MS = 2000 };
/* We poll, since the driver has no event for a GPU becoming free and the wall clock can jump. */
enum { BUSY_POLL_MS = 500, MAX_LENT_SLEEP_MS = 60000 };

typedef struct {
    const service *svc;
    const device_info *dev;
    case_runner *case_runners[SIDES];
    pthread_t thread;
    wakeup wake;
    pthread_mutex_t interrupt_mutex; /* guards `armed_run`, and orders interrupts with resumes */
    int64_t armed_run;
    /* Only the worker's own thread uses the rest. */
    store_job job;
    policy_memory memory;
    remote_lease lease;
    bool in_use;           /* another process was seen on the GPU since the job was claimed */
    int64_t busy_since_ms; /* since when that process has blocked all results; else 0 */
    int64_t waiting_job;   /* the job whose log already says that it waits */
    run_output output;
} worker;

struct workers {
    worker *items;
    size_t count;
};

static void publish(worker *w, unsigned kinds, int64_t result)
{
    events_publish(w->svc->events,
                   (service_event){.kinds = kinds, .run = w->job.run, .result = result});
}

/* Pauses after a store error, such as a full disk. False if the service stops meanwhile. */
static bool wait_for_store(worker *w, const kb_error *err)
{
    log_error("%s: %s; trying again", w->dev->id, err->message);
    return wakeup_wait(&w->wake, STORE_RETRY_MS);
}

static void interrupt_case_runners(worker *w)
{
    for (int side = 0; side < SIDES; side++)
        case_runner_interrupt(w->case_runners[side]);
}

static void end_runners(worker *w)
{
    executor_release_both(case_runner_executor(w->case_runners[SIDE_HEAD]),
                          case_runner_executor(w->case_runners[SIDE_BASE]));
}

static void on_event(void *context, const service_event *event)
{
    worker *w = context;
    if (event->kinds & EVENT_QUEUE_CHANGED)
        wakeup_signal(&w->wake);
    pthread_mutex_lock(&w->interrupt_mutex);
    if ((event->kinds & EVENT_RUN_CANCELLED) && event->run == w->armed_run)
        interrupt_case_runners(w);
    pthread_mutex_unlock(&w->interrupt_mutex);
}

/* Call it before reading the next case from the store, so that a cancel either shows in that read
 * or interrupts the case. False once the service is stopping. */
static bool arm(worker *w)
{
    pthread_mutex_lock(&w->interrupt_mutex);
    const bool going_on = !wakeup_stopped(&w->wake);
    w->armed_run = w->job.run;
    for (int side = 0; going_on && side < SIDES; side++)
        case_runner_resume(w->case_runners[side]);
    pthread_mutex_unlock(&w->interrupt_mutex);
    return going_on;
}

static int64_t store_result(worker *w, store_tx *tx, const job_step *step, const cJSON *result)
{
    char *label = case_label(result), *summary = result_summary(result);
    const char *message = result_read(result).message;
    const int64_t id = store_case_finish(tx, &w->job, &step->pending, result);
    if (id)
        store_log_line(tx, w->job.run, "%s [%" PRId64 "/%" PRId64 "] %s: %s%s%s", w->dev->id,
                       step->cases_done + 1, step->cases, label, summary, message ? ": " : "",
                       message ? message : "");
    free(summary);
    free(label);
    return id;
}

/* `failure` is set where the job cannot go on. */
static bool store_outcome(worker *w, const job_step *step, const cJSON *results,
                          const char *failure, kb_error *err)
{
    const bool is_script = step->pending.definition.script != NULL;
    if (is_script &&
        !script_results_store(w->svc->db, &w->job, &step->pending, w->dev, results, err))
        return false;
    store_tx *tx = store_write(w->svc->db);
    const int64_t id = is_script ? 0 : store_result(w, tx, step, results->child);
    const bool added = is_script || id != 0;
    if (failure)
        job_fail(tx, &w->job, result_read_last(results).outcome.reason, failure);
    const bool stored = store_end(tx, err);
    if (stored && added)
        publish(w, EVENT_RESULT_STORED | (failure ? EVENT_RUN_CHANGED : 0), failure ? 0 : id);
    return stored;
}

static bool is_in_use(const worker *w, int own_runners)
{
    return device_ask_in_use(w->dev, own_runners, case_runner_watch(w->case_runners[SIDE_HEAD]));
}

/* An extra process on the GPU may be our runner's child, so end the runners and count again. */
static bool find_somebody_else(worker *w)
{
    int ours = 0;
    for (int side = 0; side < SIDES; side++)
        ours += executor_runners_alive(case_runner_executor(w->case_runners[side]));
    if (!is_in_use(w, ours))
        return false;
    end_runners(w);
    w->in_use = is_in_use(w, 0);
    for (int side = 0; w->in_use && side < SIDES; side++)
        executor_forget_limits(case_runner_executor(w->case_runners[side]));
    return w->in_use;
}

/* The other side's runner holds some memory and, on a GPU in exclusive mode, the only context. A
 * case that may have lacked either is run again alone. */
static executor_status run_case(worker *w, const store_case *pending, cJSON **results,
                                kb_error *cause)
{
    const bool is_base = pending->side == SIDE_BASE;
    case_runner *own = w->case_runners[is_base ? SIDE_BASE : SIDE_HEAD];
    case_runner *opposite = w->case_runners[is_base ? SIDE_HEAD : SIDE_BASE];
    executor *other = case_runner_executor(opposite);
    /* Both runners are open for each side, since a runner alone on the GPU can measure 2% apart. */
    if (pending->definition.script)
        executor_release(other);
    else if (pending->side != SIDE_NONE)
        case_runner_open_both(own, opposite, &pending->definition);
    const executor_status status = case_runner_run(own, &pending->definition, results, cause);
    const bool crowded = status == EXECUTOR_NO_DEVICE ||
                         result_read((*results)->child).outcome.reason == REASON_MEMORY;
    if (!crowded || !executor_runners_alive(other))
        return status;
    cJSON_Delete(*results);
    executor_release(other);
    return case_runner_run(own, &pending->definition, results, cause);
}

/* Gives false only if the store rejects the result for a reason that a retry cannot fix. */
static bool measure(worker *w, const job_step *step, kb_error *err)
{
    cJSON *results = NULL;
    kb_error cause;
    const int64_t start_ns = clock_monotonic_ns();
    const executor_status status = run_case(w, &step->pending, &results, &cause);
    policy_remember(&w->memory, step, clock_monotonic_ns() - start_ns);
    run_output_flush(&w->output);
    const char *failure = status == EXECUTOR_NO_DEVICE ? cause.message : NULL;
    /* Another process may have slowed the case or taken its memory, so such a case runs again. */
    const bool stands =
        status != EXECUTOR_INTERRUPTED && status != EXECUTOR_LOST && !find_somebody_else(w);
    if (stands)
        w->busy_since_ms = 0;
    bool ok = true;
    while (stands && !store_outcome(w, step, results, failure, err)) {
        ok = err->kind == ERROR_UNAVAILABLE;
        if (!ok || !wait_for_store(w, err))
            break;
    }
    cJSON_Delete(results);
    return ok;
}

/* The device must be free once the job is seen to end, and each attempt has its own processes. */
static void end_attempt(worker *w)
{
    end_runners(w);
    w->memory.half_pair = 0;
    run_output_flush(&w->output);
}

/* Requeues or ends the job as the step says, or fails it if `failure` is set. Sets `*kept` instead
 * if a paired job needs another attempt. */
static bool let_go(worker *w, const job_step *step, const char *failure, bool *kept, kb_error *err)
{
    const store_job *job = &w->job;
    next_attempt next = {0};
    const bool judged =
        failure || step->kind == STEP_YIELD || pairing_find_next(w->svc->db, job, &next, err);
    if (next.changed.count) /* The last attempt's runners will time nothing more. */
        changed_cases_inspect(w->svc->db, job, &next.changed, w->case_runners);
    end_attempt(w);
    if (!judged)
        return false;
    store_tx *tx = store_write(w->svc->db);
    if (failure) {
        job_fail(tx, job, REASON_MACHINE, failure);
    } else if (step->kind == STEP_YIELD) {
        store_job_requeue(tx, job);
        store_log_line(tx, job->run, "job %" PRId64 " pauses on %s for %s", job->id, w->dev->id,
                       step->yields_to);
    } else if (pairing_add_next(tx, job, &next)) {
        *kept = true;
    } else {
        store_job_end(tx, job, STATE_DONE, NULL);
        store_log_line(tx, job->run, "job %" PRId64 " is done", job->id);
        log_info("run %" PRId64 ": job %" PRId64 " is done", job->run, job->id);
    }
    pairing_free_next(&next);
    if (!store_end(tx, err))
        return false;
    publish(w, EVENT_RUN_CHANGED | (step->kind == STEP_YIELD ? EVENT_QUEUE_CHANGED : 0), 0);
    return true;
}

/* The device may have changed during an interruption, so a ratio across one would mean nothing. */
static void void_half_attempt(worker *w, store_tx *tx)
{
    w->memory.half_pair = 0;
    if (store_half_pair_reopen(tx, &w->job))
        store_log_line(tx, w->job.run,
                       "an attempt was interrupted between its sides, so both are measured again");
}

/* For a device that is not on this machine. Gives false if the device cannot be acquired. */
static bool reach_device(worker *w, kb_error *err)
{
    const child_watch *watch = case_runner_watch(w->case_runners[SIDE_HEAD]);
    end_runners(w);
    store_tx *tx = store_write(w->svc->db);
    void_half_attempt(w, tx);
    const remote_lease_status status = store_end(tx, err)
                                           ? remote_lease_acquire(&w->lease, &w->job, watch, err)
                                           : REMOTE_LEASE_STORE_FAILED;
    run_output_flush(&w->output);
    if (status == REMOTE_LEASE_STORE_FAILED)
        wait_for_store(w, err);
    w->in_use = is_in_use(w, 0);
    return status != REMOTE_LEASE_FAILED || child_watch_interrupted(watch, 0);
}

/* Whether the worker still has the job afterwards. */
static bool take_step(worker *w)
{
    kb_error err, refusal;
    store_tx *tx = store_read(w->svc->db);
    job_step step = policy_next_step(tx, w->dev, w->job.id, &w->memory);
    if (step.kind == STEP_MEASURE && w->in_use) {
        step.kind = STEP_YIELD;
        step.yields_to = "somebody else who is using it";
    }
    const bool known = store_end(tx, &err);
    const bool measuring = known && step.kind == STEP_MEASURE;
    const bool refused =
        measuring && !(remote_lease_is_needed(&w->lease) ? reach_device(w, &refusal)
                                                         : measure(w, &step, &refusal));
    store_case_free(&step.pending);
    if (!known)
        return wait_for_store(w, &err);
    if (measuring && !refused)
        return true;

    if (step.kind == STEP_LEAVE) {
        end_attempt(w);
        return false;
    }
    bool kept = false;
    if (let_go(w, &step, refused ? refusal.message : NULL, &kept, &err))
        return kept;
    return wait_for_store(w, &err);
}

/* The id of the device's next job, if that job has waited too long for a busy GPU; else 0. This
 * asks the driver about the other GPUs, so it must not hold the store's writer. */
static int64_t find_expired_job(worker *w)
{
    if (!w->in_use || !w->busy_since_ms)
        return 0;
    store_tx *tx = store_read(w->svc->db);
    const store_job job = policy_next_job(tx, w->dev, &w->memory);
    const bool expired =
        job.id && availability_wait_is_over(tx, w->svc, w->dev, &job, w->busy_since_ms);
    return store_end(tx, &(kb_error){0}) && expired ? job.id : 0;
}

/* Returns what has changed, as event kinds. A waiting job stays queued for any idle device. */
static unsigned wait_for_somebody_else(worker *w, store_tx *tx, int64_t expired_job)
{
    const store_job *job = &w->job;
    if (!w->busy_since_ms)
        w->busy_since_ms = clock_epoch_ms();
    if (job->id == expired_job) {
        job_give_up_waiting(tx, job, w->dev);
        return EVENT_RUN_CHANGED | EVENT_RESULT_STORED | EVENT_QUEUE_CHANGED;
    }
    if (w->waiting_job != job->id)
        store_log_line(tx, job->run, "job %" PRId64 " cannot have %s: somebody else is using it",
                       job->id, w->dev->id);
    w->waiting_job = job->id;
    return 0;
}

static unsigned start_job(worker *w, store_tx *tx)
{
    const store_job *job = &w->job;
    store_job_start(tx, job, w->dev->id);
    store_pair_pin_job(tx, job, w->dev->id);
    void_half_attempt(w, tx);
    const store_job now = store_job_get(tx, job->id);
    store_log_line(tx, job->run, "job %" PRId64 " starts on %s at case %" PRId64 " of %" PRId64,
                   job->id, w->dev->id, now.cases_done + 1, now.cases);
    log_info("run %" PRId64 ": job %" PRId64 " starts on %s", job->run, job->id, w->dev->id);
    return EVENT_RUN_CHANGED;
}

/* Sets `*sleep_ms` to 0 where the worker now has a job, and else to when it should look again. */
static bool claim_job(worker *w, int64_t *sleep_ms, kb_error *err)
{
    w->in_use = is_in_use(w, 0);
    const int64_t expired_job = find_expired_job(w);
    store_tx *tx = store_write(w->svc->db);
    w->job = policy_next_job(tx, w->dev, &w->memory);
    const int64_t lent_until_ms = w->job.id ? availability_lent_until_ms(tx, w->dev) : 0;
    unsigned changes = 0;
    if (!w->job.id || lent_until_ms) {
        const int64_t left_ms = lent_until_ms - clock_epoch_ms();
        w->busy_since_ms = 0;
        *sleep_ms = !w->job.id                    ? WAKEUP_FOREVER
                    : left_ms > MAX_LENT_SLEEP_MS ? MAX_LENT_SLEEP_MS
                    : left_ms > 0                 ? left_ms
                                                  : 1;
    } else {
        changes = w->in_use ? wait_for_somebody_else(w, tx, expired_job) : start_job(w, tx);
        *sleep_ms = w->in_use ? BUSY_POLL_MS : 0;
    }
    if (!store_end(tx, err))
        return false;
    if (changes)
        publish(w, changes, 0);
    return true;
}

/* Fails a job whose code cannot be loaded, or sends it back to be built if its build is gone. */
static bool hand_back(worker *w, const kb_error *cause, kb_error *err)
{
    store_tx *tx = store_write(w->svc->db);
    if (cause->kind == ERROR_NOT_FOUND) {
        store_job_set_stage(tx, &w->job, STAGE_BUILD);
        store_job_requeue(tx, &w->job);
        store_log_line(tx, w->job.run, "%s any more", cause->message);
    } else {
        job_fail(tx, &w->job, REASON_MACHINE, cause->message);
    }
    if (!store_end(tx, err))
        return false;
    publish(w, EVENT_RUN_CHANGED | EVENT_QUEUE_CHANGED | EVENT_RESULT_STORED, 0);
    return true;
}

static void carry_out_job(worker *w)
{
    kb_error cause, err;
    run_output_switch(&w->output, w->job.run);
    checkout *code[SIDES];
    const bool loaded = job_code_load(w->svc, &w->job, w->case_runners, code, &cause);
    while (loaded && arm(w) && take_step(w))
        continue;
    while (!loaded && !hand_back(w, &cause, &err) && wait_for_store(w, &err))
        continue;
    for (int side = 0; side < SIDES; side++) {
        case_runner_use(w->case_runners[side], NULL, NULL, false, &err);
        checkout_free(code[side]);
    }
    remote_lease_release(&w->lease);
    run_output_flush(&w->output);
}

static void *work(void *context)
{
    worker *w = context;
    while (!wakeup_stopped(&w->wake)) {
        kb_error err;
        int64_t sleep_ms = 0;
        if (!claim_job(w, &sleep_ms, &err)) {
            wait_for_store(w, &err);
        } else if (sleep_ms != 0) {
            wakeup_wait(&w->wake, remote_lease_tidy(&w->lease) ? sleep_ms : SLURM_RETRY_MS);
        } else {
            carry_out_job(w);
        }
    }
    return NULL;
}

static void worker_destroy(worker *w)
{
    events_forget(w->svc->events, w);
    for (int side = 0; side < SIDES; side++)
        case_runner_free(w->case_runners[side]);
    pthread_mutex_destroy(&w->interrupt_mutex);
    wakeup_destroy(&w->wake);
}

static bool worker_start(worker *w, const service *svc, const device_info *dev, kb_error *err)
{
    *w = (worker){.svc = svc, .dev = dev, .lease = {.svc = svc, .dev = dev}, .output.db = svc->db};
    for (int side = 0; side < SIDES; side++)
        w->case_runners[side] = case_runner_new(dev, run_output_add_line, &w->output);
    wakeup_init(&w->wake);
    pthread_mutex_init(&w->interrupt_mutex, NULL);
    events_listen(svc->events, EVENT_QUEUE_CHANGED | EVENT_RUN_CANCELLED, on_event, w);
    if (thread_start(&w->thread, work, w, err))
        return true;
    worker_destroy(w);
    return false;
}

workers *workers_start(const service *svc, kb_error *err)
{
    workers *all = alloc_zeroed(1, sizeof *all);
    all->items = alloc_zeroed(svc->devices->count + 1, sizeof *all->items);
    for (; all->count < svc->devices->count; all->count++) {
        if (!worker_start(&all->items[all->count], svc, &svc->devices->items[all->count], err)) {
            workers_stop(all);
            return NULL;
        }
    }
    return all;
}

void workers_stop(workers *all)
{
    if (!all)
        return;
    for (size_t i = 0; i < all->count; i++) {
        worker *w = &all->items[i];
        pthread_mutex_lock(&w->interrupt_mutex);
        wakeup_stop(&w->wake);
        interrupt_case_runners(w);
        pthread_mutex_unlock(&w->interrupt_mutex);
    }
    for (size_t i = 0; i < all->count; i++) {
        pthread_join(all->items[i].thread, NULL);
        worker_destroy(&all->items[i]);
    }
    free(all->items);
    free(all);
}
