/* The stage that drives a project's rechecks and bisections; gate/ decides each step. A step and
 * the run that it asks for are stored in one transaction, so a restart neither repeats nor loses a
 * run. */
#include <inttypes.h>

#include "gate/bisect.h"
#include "gate/recheck.h"
#include "pipeline/stage_thread.h"
#include "queue/submit.h"
#include "store/alerts/confirmations.h"
#include "store/alerts/investigations.h"
#include "store/alerts/rechecks.h"
#include "store/runs/runs.h"
#include "util/log.h"

typedef struct {
    run_purpose purpose;
    cJSON *request, *only; /* NULL where no run is wanted */
    run_plan *plan;        /* also NULL where the run cannot be planned, for `failure` */
    kb_error failure;
} next_run;

/* The run goes to the device that showed the regression, if the service still has it. All the
 * runs of one investigation share the seed of the history run that did. */
static next_run plan_next(const stage_thread *self, wanted_run wanted, int64_t history_run)
{
    const remeasurement *cases = wanted.cases;
    if (!cases)
        return (next_run){0};
    next_run next = {wanted.purpose, cJSON_CreateObject(), .only = remeasure_keys(&wanted)};
    const bool has_device = cases->device_id && device_find(self->svc->devices, cases->device_id);
    json_set_string(next.request, "project", self->home.project->name);
    json_set_string(next.request, "suite", cases->suite);
    json_set_string(next.request, "device", has_device ? cases->device_id : cases->device);
    if (wanted.commit)
        json_set_string(next.request, "commit", wanted.commit);
    if (wanted.base)
        json_set_string(next.request, "base", wanted.base);
    const run_request request = run_request_read(next.request);
    store_tx *tx = store_read(self->svc->db);
    const int64_t seed = store_run_seed(tx, history_run);
    if (store_end(tx, &next.failure))
        next.plan = run_plan_with_seed(self->svc, &request, seed, &next.failure);
    run_plan_keep_only(next.plan, next.only);
    return next;
}

/* Returns the run's id, or 0 for none. Frees what `next` holds. */
static int64_t enqueue(store_tx *tx, next_run *next)
{
    const run_submission submission = {.request = run_request_read(next->request),
                                       .source = "alert",
                                       .purpose = next->purpose,
                                       .only = next->only};
    const int64_t run =
        next->plan && next->plan->job_count ? run_enqueue(tx, &submission, next->plan) : 0;
    run_plan_free(next->plan);
    cJSON_Delete(next->request);
    cJSON_Delete(next->only);
    return run;
}

/* Announcing the run that confirmed something wakes the analysis, which raises the alert. */
static bool commit_step(stage_thread *self, store_tx *tx, int64_t queued, int64_t confirmed_by)
{
    const bool ok = stage_thread_commit(self, tx, queued);
    if (ok && confirmed_by)
        run_announce(self->svc, confirmed_by);
    return ok;
}

static bool take_recheck_step(stage_thread *self, recheck *check, bool switched_on)
{
    const config_project *project = self->home.project;
    wanted_run wanted = {0};
    store_tx *tx = store_read(self->svc->db);
    if (switched_on)
        wanted = recheck_step(tx, check, project->repository != NULL);
    else
        check->last_good_run = 0;
    if (!stage_thread_commit(self, tx, 0))
        return false;
    next_run next = plan_next(self, wanted, check->history_run);
    if (next.request && !next.plan)
        log_warning("%s: the slower cases of run %" PRId64 " cannot be measured again: %s",
                    project->name, check->history_run, next.failure.message);
    tx = store_write(self->svc->db);
    const bool confirmed = store_confirmations_add(tx, &check->cases, check->last_good_run,
                                                   check->history_run, check->run);
    const int64_t run = enqueue(tx, &next);
    store_recheck_save(tx, check, run);
    return commit_step(self, tx, run, confirmed ? check->run : 0);
}

static bool take_bisect_step(stage_thread *self, bisection *bis)
{
    kb_error err;
    if (!bisect_step(bis, self->svc->db, &self->repo, &err)) {
        log_error("%s: %s; trying again", self->home.project->name, err.message);
        return false;
    }
    /* An interrupted git may have given a wrong answer, so the step is not stored. */
    if (child_watch_interrupted(&self->watch, 0))
        return false;
    next_run next = plan_next(self, bisect_next_run(bis), bis->history_run);
    if (next.request && !next.plan)
        bisect_end(bis, BISECT_FAILED, "It cannot be measured: %s.", next.failure.message);
    store_tx *tx = store_write(self->svc->db);
    const bool confirmed =
        store_confirmations_add(tx, &bis->cases, bis->last_good_run, bis->history_run, bis->run);
    const int64_t run = enqueue(tx, &next);
    if (run)
        bisection_add_run(bis, run);
    store_investigation_save(tx, bis, run);
    const bool ok = commit_step(self, tx, run, confirmed ? bis->run : 0);
    if (ok)
        events_publish(self->svc->events, (service_event){.kinds = EVENT_ALERTS_CHANGED});
    return ok;
}

int64_t bisect_turn(stage_thread *self)
{
    const config_project *project = self->home.project;
    const bool switched_on = json_bool(project->node, "bisect", true);
    store_tx *tx = store_read(self->svc->db);
    recheck *check = store_recheck_due(tx, project->name);
    bisection *bis = !check && project->repository && switched_on
                         ? store_investigation_due(tx, project->name)
                         : NULL;
    const bool ok = stage_thread_commit(self, tx, 0) &&
                    (!check || take_recheck_step(self, check, switched_on)) &&
                    (!bis || take_bisect_step(self, bis));
    const int64_t sleep_ms = !ok ? STAGE_THREAD_RETRY_MS : check || bis ? 0 : WAKEUP_FOREVER;
    recheck_free(check);
    bisection_free(bis);
    return sleep_ms;
}
