#include "queue/remote_lease.h"

#include "store/runs/allocations.h"
#include "util/log.h"

bool reach_is_needed(const reach *to)
{
    const remote *far = to->dev->remote;
    return far && (!remote_is_held(far) || remote_has_ended(far));
}

/* Where the store fails, the next start cancels a job that is gone already. */
static void record_end(const service *svc, const char *name)
{
    store_tx *tx = store_write(svc->db);
    store_allocation_end(tx, name);
    store_end(tx, &(kb_error){0});
}

void reach_release(reach *to)
{
    if (to->name.text[0] && remote_release(to->dev->remote))
        record_end(to->svc, to->name.text);
    else if (to->name.text[0])
        to->is_tidy = false;
    to->name.text[0] = '\0';
}

static bool record_submission(reach *to, const store_job *job, kb_error *err)
{
    const slurm_name name = slurm_new_name();
    store_tx *tx = store_write(to->svc->db);
    store_allocation_submit(tx, name.text, job->id, to->dev->id);
    if (!store_end(tx, err))
        return false;
    to->name = name;
    events_publish(to->svc->events, (service_event){.kinds = EVENT_RUN_CHANGED, .run = job->run});
    return true;
}

static void record_grant(const reach *to, const store_job *job)
{
    const cJSON *report = remote_report(to->dev->remote);
    store_tx *tx = store_write(to->svc->db);
    store_allocation_grant(tx, to->name.text, json_string(report, "slurm_job"),
                           json_string(report, "node"));
    if (store_end(tx, &(kb_error){0}))
        events_publish(to->svc->events,
                       (service_event){.kinds = EVENT_RUN_CHANGED, .run = job->run});
}

reach_status reach_acquire(reach *to, const store_job *job, const child_watch *watch, kb_error *err)
{
    remote *far = to->dev->remote;
    if (remote_is_box(far)) {
        remote_release(far);
        return remote_acquire(far, NULL, watch, err) ? REACH_HELD : REACH_FAILED;
    }
    if (remote_is_held(far))
        child_watch_note(watch, "the allocation has ended; the job goes on in a new one");
    reach_release(to);
    slurm_await_controller(watch);
    if (child_watch_interrupted(watch, 0)) {
        error_set(err, ERROR_UNAVAILABLE, "the run was cancelled");
        return REACH_FAILED;
    }
    reach_tidy(to); /* what is left may hold the very GPU that we would wait for */
    if (!record_submission(to, job, err))
        return REACH_STORE_FAILED;
    if (!remote_acquire(far, to->name.text, watch, err))
        return REACH_FAILED;
    record_grant(to, job);
    return REACH_HELD;
}

/* Cancels the open allocations of one device, or with NULL of all. */
static bool sweep(const service *svc, const char *device_id, bool *swept, kb_error *err)
{
    store_tx *tx = store_read(svc->db);
    cJSON *open = store_allocations_open(tx);
    const bool ok = *swept = store_end(tx, err);
    for (const cJSON *item = open ? open->child : NULL; item && *swept; item = item->next) {
        const char *name = json_string(item, "name");
        if (device_id && !text_equal(json_string(item, "device_id"), device_id))
            continue;
        kb_error cause;
        *swept = slurm_cancel(name, &cause);
        if (*swept) {
            log_info("cancelled what was left of the Slurm job %s", name);
            record_end(svc, name);
        } else if (!device_id) {
            log_warning("Slurm jobs may be left, such as %s: %s", name, cause.message);
        }
    }
    cJSON_Delete(open);
    return ok;
}

bool reach_tidy(reach *to)
{
    if (!remote_is_pool(to->dev->remote))
        return true;
    if (!to->is_tidy)
        sweep(to->svc, to->dev->id, &to->is_tidy, &(kb_error){0});
    return to->is_tidy;
}

bool reach_sweep(const service *svc, kb_error *err)
{
    return sweep(svc, NULL, &(bool){false}, err);
}
