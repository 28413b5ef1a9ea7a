#include "queue/cancel.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/text.h"
#include "exec/result.h"
#include "queue/script_results.h"
#include "store/runs/pairs.h"
#include "store/runs/run_log.h"
#include "store/runs/runs.h"
#include "suite/case.h"
#include "util/log.h"

static void finish_remaining(store_tx *tx, const store_job *job, result_reason reason,
                             const char *message)
{
    script_results_complete(tx, job);
    /* Built from the job's row, since the device may be gone or may never have been chosen. */
    device_info dev = {.kind = job->device_kind};
    text_copy(dev.id, sizeof dev.id, job->target_device_id);
    text_copy(dev.model, sizeof dev.model, job->device);
    for (store_case pending; (pending = store_case_next(tx, job->id)).id;) {
        cJSON *result = result_unmeasured(&pending.definition, &dev, reason, message);
        case_annotate(pending.definition.detail, result);
        if (!dev.id[0])
            cJSON_DeleteItemFromObjectCaseSensitive(result, "device_id");
        store_case_finish(tx, job, &pending, result);
        cJSON_Delete(result);
        store_case_free(&pending);
    }
}

void job_fail(store_tx *tx, const store_job *job, result_reason reason, const char *message)
{
    if (store_job_get(tx, job->id).ended)
        return;
    finish_remaining(tx, job, reason, message);
    store_job_end(tx, job, STATE_FAILED, message);
    store_log_line(tx, job->run, "job %" PRId64 " failed: %s", job->id, message);
    log_warning("run %" PRId64 ": job %" PRId64 " failed: %s", job->run, job->id, message);
}

void job_give_up_waiting(store_tx *tx, const store_job *job, const device_info *dev)
{
    char *message = text_format("somebody else was using %s for longer than busy_wait", dev->id);
    finish_remaining(tx, job, REASON_BUSY, message);
    store_job_end(tx, job, STATE_DONE, message);
    store_log_line(tx, job->run, "job %" PRId64 " gives up: %s", job->id, message);
    free(message);
}

/* Ends the transaction. `why` may be NULL. */
static bool cancel_jobs(const service *svc, store_tx *tx, int64_t run, const char *why,
                        kb_error *err)
{
    for (store_job job = {0}; (job = store_job_next_open(tx, run, job.id)).id;) {
        finish_remaining(tx, &job, REASON_CANCELLED, why ? why : "the run was cancelled");
        store_job_end(tx, &job, STATE_CANCELLED, why);
    }
    store_pair_cancel_unjudged(tx, run);
    if (!store_end(tx, err))
        return false;
    const unsigned kinds = EVENT_RUN_CANCELLED | EVENT_RUN_CHANGED | EVENT_RESULT_STORED;
    events_publish(svc->events, (service_event){.kinds = kinds, .run = run});
    return true;
}

bool run_cancel(const service *svc, int64_t run, const char *by_whom, kb_error *err)
{
    store_tx *tx = store_write(svc->db);
    const run_state state = store_run_state(tx, run);
    if (run_state_has_ended(state)) {
        if (state != STATE_CANCELLED)
            store_fail(tx, ERROR_CONFLICT, "run %" PRId64 " has already ended as %s", run,
                       run_state_names[state]);
        return store_end(tx, err);
    }
    store_log_line(tx, run, "cancelled by %s", by_whom);
    return cancel_jobs(svc, tx, run, NULL, err);
}

void run_replace(const service *svc, int64_t run, int64_t by_run)
{
    kb_error ignored; /* if this fails, the older run is simply measured too */
    char *why = text_format("replaced by run %" PRId64 ", of a newer push", by_run);
    store_tx *tx = store_write(svc->db);
    if (store_run_state(tx, run) == STATE_QUEUED) {
        store_log_line(tx, run, "%s", why);
        cancel_jobs(svc, tx, run, why, &ignored);
    } else {
        store_end(tx, &ignored);
    }
    free(why);
}

static bool has_device(const device_list *devices, const store_job *job)
{
    if (job->target_device_id[0])
        return device_find(devices, job->target_device_id) ||
               device_find_group(devices, job->target_device_id);
    for (size_t i = 0; i < devices->count; i++) {
        if (!devices->items[i].problem[0] && text_equal(devices->items[i].model, job->device))
            return true;
    }
    return false;
}

bool queue_recover(const service *svc, kb_error *err)
{
    store_tx *tx = store_write(svc->db);
    for (store_job job = {0}; (job = store_job_next_open(tx, 0, job.id)).id;) {
        script_results_complete(tx, &job);
        store_run run = store_run_load(tx, job.run);
        const bool has_project =
            config_project_find(&svc->cfg->projects, run.project, &(kb_error){0});
        store_run_free(&run);
        if (!has_project) {
            job_fail(tx, &job, REASON_MACHINE, "the service restarted without this run's project");
            continue;
        }
        if (has_device(svc->devices, &job)) {
            store_job_requeue(tx, &job);
            store_log_line(tx, job.run, "the service restarted; job %" PRId64 " is queued", job.id);
            continue;
        }
        char *message = text_format("the service restarted without the device \"%s\"",
                                    job.target_device_id[0] ? job.target_device_id : job.device);
        job_fail(tx, &job, REASON_MACHINE, message);
        free(message);
    }
    return store_end(tx, err);
}
