/* Rechecks each history job of a project, and takes each regression through its investigation. A
 * step and the run that it asks for are stored together, so a restart neither repeats nor loses
 * one. */
#include <inttypes.h>
#include <math.h>

#include "gate/bisect.h"
#include "gate/recheck.h"
#include "pipeline/stage_thread.h"
#include "queue/submit.h"
#include "store/alerts/confirmations.h"
#include "store/alerts/investigations.h"
#include "store/alerts/rechecks.h"
#include "util/log.h"

/* False where the store fails. */
static bool decide(stage_thread *self, cJSON *due, const bisection *bis)
{
    if (!json_integer(due, "wanted", 0)) {
        bisect_end(bis, "dropped", "The alert was closed first.");
        return true;
    }
    int64_t run = json_integer(due, "run", 0);
    store_tx *tx = store_read(self->svc->db);
    if (!bis->search->child) {
        cJSON *subjects = store_investigation_subjects(tx, json_integer(due, "alert", 0));
        run = bisect_begin(bis, subjects);
        cJSON_Delete(subjects);
        if (!run)
            return stage_thread_commit(self, tx, 0);
        /* A recheck has already paired these commits on these cases. */
        json_set_integer(due, "run", run);
        json_append(json_array_at(bis->finding, "runs"), cJSON_CreateNumber((double)run));
    }
    stored_comparison last_run = compare_paired_run(tx, run);
    const bool ok = stage_thread_commit(self, tx, 0);
    if (ok)
        bisect_learn(bis, &last_run);
    stored_comparison_free(&last_run);
    return ok;
}

/* On the very device that showed the regression, while the service has it. */
static cJSON *request_for(const stage_thread *self, const cJSON *search)
{
    const cJSON *next = json_get(search, "next");
    const char *id = json_string(search, "device_id");
    cJSON *request = cJSON_CreateObject();
    json_set_string(request, "project", self->home.project->name);
    json_set_string(request, "suite", json_string(search, "suite"));
    json_set_string(request, "device",
                    id && device_find(self->svc->devices, id) ? id : json_string(search, "device"));
    json_copy_fields(request, next, (const char *const[]){"commit", "base", NULL});
    return request;
}

/* The run that a search asks for. It has no `plan` if there is none, or it cannot be planned. */
typedef struct {
    cJSON *request;
    run_plan *plan;
    kb_error failure;
} next_run;

static next_run plan_next(const stage_thread *self, const cJSON *search)
{
    const cJSON *next = json_get(search, "next");
    next_run planned = {.request = next ? request_for(self, search) : NULL};
    const run_request request = run_request_read(planned.request);
    if (next)
        planned.plan = run_plan_new(self->svc, &request, &planned.failure);
    run_plan_keep_only(planned.plan, json_get(next, "only"));
    return planned;
}

/* Gives the run's id, or 0 for none. Frees what `planned` holds. */
static int64_t enqueue(store_tx *tx, const cJSON *search, next_run *planned)
{
    const cJSON *next = json_get(search, "next");
    const run_submission submission = {.request = run_request_read(planned->request),
                                       .source = "alert",
                                       .purpose = run_purpose_parse(json_string(next, "purpose")),
                                       .only = json_get(next, "only")};
    const int64_t run =
        planned->plan && planned->plan->job_count ? run_enqueue(tx, &submission, planned->plan) : 0;
    run_plan_free(planned->plan);
    cJSON_Delete(planned->request);
    return run;
}

/* Moves the search's `confirmed` series to the store. Gives the run that confirmed them, or 0. */
static int64_t save_confirmed(store_tx *tx, const cJSON *due)
{
    cJSON *all = cJSON_DetachItemFromObjectCaseSensitive(json_get(due, "search"), "confirmed");
    const int64_t run = all ? json_integer(due, "run", 0) : 0;
    const cJSON *one;
    cJSON_ArrayForEach (one, all)
        store_confirmation_add(
            tx, json_integer(one, "series", 0),
            (confirmation){.last_good_run = json_integer(due, "last_good_run", 0),
                           .run = json_integer(due, "history_run", 0),
                           .paired = json_bool(one, "paired", false),
                           .ratio = json_number(one, "ratio", NAN)},
            run);
    cJSON_Delete(all);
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

static bool save_and_queue(stage_thread *self, const cJSON *due, const bisection *bis)
{
    next_run planned = plan_next(self, json_get(bis->finding, "outcome") ? NULL : bis->search);
    if (planned.request && !planned.plan)
        bisect_end(bis, "failed", "It cannot be measured: %s.", planned.failure.message);
    store_tx *tx = store_write(self->svc->db);
    const int64_t confirmed_by = save_confirmed(tx, due);
    const int64_t run = enqueue(tx, bis->search, &planned);
    cJSON *runs = json_array_at(bis->finding, "runs");
    if (run)
        json_append(runs, cJSON_CreateNumber((double)run));
    store_investigation_save(tx, due, run);
    const bool ok = commit_step(self, tx, run, confirmed_by);
    if (ok)
        events_publish(self->svc->events, (service_event){.kinds = EVENT_ALERTS_CHANGED});
    return ok;
}

static bool is_switched_on(const config_project *project)
{
    return json_bool(project->node, "bisect", true);
}

static bool take_recheck_step(stage_thread *self, cJSON *due)
{
    const config_project *project = self->home.project;
    store_tx *tx = store_read(self->svc->db);
    if (is_switched_on(project))
        recheck_step(tx, due, project->repository != NULL);
    else
        json_set_integer(due, "last_good_run", 0);
    if (!stage_thread_commit(self, tx, 0))
        return false;
    const cJSON *search = is_switched_on(project) ? json_get(due, "search") : NULL;
    next_run planned = plan_next(self, search);
    if (planned.request && !planned.plan)
        log_warning("%s: the slower cases of run %" PRId64 " cannot be measured again: %s",
                    project->name, json_integer(due, "history_run", 0), planned.failure.message);
    tx = store_write(self->svc->db);
    const int64_t confirmed_by = save_confirmed(tx, due);
    const int64_t run = enqueue(tx, search, &planned);
    store_recheck_save(tx, due, run);
    return commit_step(self, tx, run, confirmed_by);
}

static bool take_step(stage_thread *self, cJSON *due)
{
    if (json_integer(due, "afresh", 0) || !json_get(due, "run")) {
        json_set(due, "finding", cJSON_CreateObject());
        json_set(due, "search", cJSON_CreateObject());
    }
    const bisection bis = {&self->repo, json_string(due, "good"), json_string(due, "bad"),
                           json_get(due, "finding"), json_get(due, "search")};
    /* What an interrupted git answered must not be kept. */
    return decide(self, due, &bis) && !child_watch_interrupted(&self->watch, 0) &&
           save_and_queue(self, due, &bis);
}

int64_t bisect_turn(stage_thread *self)
{
    const config_project *project = self->home.project;
    store_tx *tx = store_read(self->svc->db);
    cJSON *recheck = store_recheck_due(tx, project->name);
    cJSON *due = !recheck && project->repository && is_switched_on(project)
                     ? store_investigation_due(tx, project->name)
                     : NULL;
    const bool ok = stage_thread_commit(self, tx, 0) &&
                    (!recheck || take_recheck_step(self, recheck)) &&
                    (!due || take_step(self, due));
    const int64_t sleep_ms = !ok ? STAGE_THREAD_RETRY_MS : recheck || due ? 0 : WAKEUP_FOREVER;
    cJSON_Delete(recheck);
    cJSON_Delete(due);
    return sleep_ms;
}
