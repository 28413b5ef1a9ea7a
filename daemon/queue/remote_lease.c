#include "queue/remote_lease.h"

#include "store/runs/allocations.h"
#include "util/log.h"

bool remote_lease_is_needed(const remote_lease *lease)
{
    return remote_needs_acquire(lease->dev->remote);
}

/* If this write fails, the next start cancels the job a second time, which is harmless. */
static void record_end(const service *svc, const char *name)
{
    store_tx *tx = store_write(svc->db);
    store_allocation_end(tx, name);
    store_end(tx, &(kb_error){0});
}

void remote_lease_release(remote_lease *lease)
{
    if (lease->name.text[0] && remote_release(lease->dev->remote))
        record_end(lease->svc, lease->name.text);
    else if (lease->name.text[0])
        lease->is_tidy = false;
    lease->name.text[0] = '\0';
}

static bool record_submission(remote_lease *lease, const store_job *job, kb_error *err)
{
    const slurm_name name = slurm_new_name();
    store_tx *tx = store_write(lease->svc->db);
    store_allocation_submit(tx, name.text, job->id, lease->dev->id);
    if (!store_end(tx, err))
        return false;
    lease->name = name;
    events_publish(lease->svc->events,
                   (service_event){.kinds = EVENT_RUN_CHANGED, .run = job->run});
    return true;
}

static void record_grant(const remote_lease *lease, const store_job *job)
{
    const agent_report *report = remote_report(lease->dev->remote);
    store_tx *tx = store_write(lease->svc->db);
    store_allocation_grant(tx, lease->name.text, report->slurm_job, report->node);
    if (store_end(tx, &(kb_error){0}))
        events_publish(lease->svc->events,
                       (service_event){.kinds = EVENT_RUN_CHANGED, .run = job->run});
}

remote_lease_status remote_lease_acquire(remote_lease *lease, const store_job *job,
                                         const child_watch *watch, kb_error *err)
{
    remote *far = lease->dev->remote;
    if (!remote_transport(far)->allocates) {
        remote_release(far);
        return remote_acquire(far, NULL, watch, err) ? REMOTE_LEASE_HELD : REMOTE_LEASE_FAILED;
    }
    if (remote_is_held(far))
        child_watch_note(watch, "the allocation has ended; the job goes on in a new one");
    remote_lease_release(lease);
    slurm_await_controller(watch);
    if (child_watch_interrupted(watch, 0)) {
        error_set(err, ERROR_UNAVAILABLE, "the run was cancelled");
        return REMOTE_LEASE_FAILED;
    }
    remote_lease_tidy(lease); /* a leftover job may hold the GPU that we would queue for */
    if (!record_submission(lease, job, err))
        return REMOTE_LEASE_STORE_FAILED;
    if (!remote_acquire(far, lease->name.text, watch, err))
        return REMOTE_LEASE_FAILED;
    record_grant(lease, job);
    return REMOTE_LEASE_HELD;
}

/* Cancels the open allocations of one device, or with NULL of all. */
static bool sweep(const service *svc, const char *device_id, bool *swept, kb_error *err)
{
    store_tx *tx = store_read(svc->db);
    strv open = store_allocations_open(tx, device_id);
    const bool ok = *swept = store_end(tx, err);
    for (size_t i = 0; i < open.count && *swept; i++) {
        const char *name = open.items[i];
        kb_error cause;
        *swept = slurm_cancel(name, &cause);
        if (*swept) {
            log_info("cancelled what was left of the Slurm job %s", name);
            record_end(svc, name);
        } else if (!device_id) {
            log_warning("Slurm jobs may still be running, such as %s: %s", name, cause.message);
        }
    }
    strv_free(&open);
    return ok;
}

bool remote_lease_tidy(remote_lease *lease)
{
    if (!device_transport_of(lease->dev)->allocates)
        return true;
    if (!lease->is_tidy)
        sweep(lease->svc, lease->dev->id, &lease->is_tidy, &(kb_error){0});
    return lease->is_tidy;
}

bool remote_lease_sweep(const service *svc, kb_error *err)
{
    return sweep(svc, NULL, &(bool){false}, err);
}
