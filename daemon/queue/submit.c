#include "queue/submit.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "queue/request.h"
#include "store/runs/idempotency.h"
#include "store/runs/jobs.h"
#include "store/runs/pairs.h"
#include "store/runs/patches.h"
#include "store/runs/run_log.h"
#include "store/runs/runs.h"
#include "util/build_info.h"

enum { MIN_HASH_LENGTH = 7 };

static run_purpose purpose_of(const run_submission *submission)
{
    const bool is_gate = submission->purpose == PURPOSE_HISTORY && submission->request.paired;
    return is_gate ? PURPOSE_GATE : submission->purpose;
}

static int priority_of(const run_submission *submission)
{
    const run_purpose purpose = purpose_of(submission);
    if (purpose == PURPOSE_CONFIRM || purpose == PURPOSE_BISECT)
        return PRIORITY_IDLE;
    if (text_equal(submission->source, BACKFILL_SOURCE))
        return PRIORITY_BACKFILL;
    if (submission->request.has_priority)
        return (int)submission->request.priority;
    return purpose == PURPOSE_GATE ? PRIORITY_GATE : 0;
}

static int64_t add_run(store_tx *tx, const run_submission *submission, int64_t seed)
{
    const run_request *request = &submission->request;
    const char *commit = request->commit;
    const bool builtin = request->builtin;
    const bool own_commit = builtin && (!commit || (strlen(commit) >= MIN_HASH_LENGTH &&
                                                    text_starts_with(this_build.commit, commit)));
    const char *label = builtin ? commit : NULL; /* a project's is known once it is fetched */
    const store_new_run run = {
        .purpose = purpose_of(submission),
        .project = builtin ? BUILTIN_PROJECT : request->project,
        .source = submission->source,
        .requested_by = submission->requested_by,
        .suite = request->suite,
        .filter = request->filter,
        .branch = request->branch,
        .commit = own_commit ? this_build.commit : label,
        .commit_time_ms = own_commit ? this_build.commit_time_ms : 0,
        .request = request->detail,
        .seed = seed,
    };
    return store_run_add(tx, &run);
}

static void add_job(store_tx *tx, int64_t run, int priority, const planned_job *planned)
{
    const device_info *dev = planned->where.device;
    const store_new_job job = {
        .run = run,
        .stage = planned->cases ? STAGE_MEASURE : STAGE_CHECKOUT,
        .priority = priority,
        .device = dev->model,
        .device_kind = dev->kind,
        .target_device_id = planned->where.any_of_model ? NULL : dev->id,
    };
    const int64_t id = store_job_add(tx, &job);
    if (!planned->cases)
        return;
    const cJSON *definition;
    cJSON_ArrayForEach (definition, planned->cases)
        store_case_add(tx, id, definition, SIDE_NONE, 0);
    store_log_line(tx, run, "queued %d cases for %s", cJSON_GetArraySize(planned->cases),
                   job.target_device_id ? job.target_device_id : job.device);
}

int64_t run_enqueue(store_tx *tx, const run_submission *submission, const run_plan *plan)
{
    if (store_queue_length(tx) + (int64_t)plan->job_count > QUEUE_MAX_JOBS)
        store_fail(tx, ERROR_UNAVAILABLE, "the queue is full: it holds up to %d jobs",
                   QUEUE_MAX_JOBS);
    const int64_t run = add_run(tx, submission, plan->seed);
    if (submission->fetch_ref)
        store_pair_set_fetch_ref(tx, run, submission->fetch_ref);
    if (submission->patch)
        store_patch_add(tx, run, submission->patch);
    if (submission->only)
        store_pair_set_only(tx, run, submission->only);
    for (size_t i = 0; i < plan->job_count; i++)
        add_job(tx, run, priority_of(submission), &plan->jobs[i]);
    run_plan_log_takeover(tx, run, plan);
    return run;
}

int64_t run_record_failure(store_tx *tx, const run_submission *submission, const char *message)
{
    const int64_t run = add_run(tx, submission, 0);
    store_run_fail(tx, run, message);
    store_log_line(tx, run, "failed: %s", message);
    return run;
}

void run_announce(const service *svc, int64_t run)
{
    events_publish(svc->events,
                   (service_event){.kinds = EVENT_QUEUE_CHANGED | EVENT_RUN_CHANGED, .run = run});
}

static hex_text digest_of(const run_submission *submission)
{
    hex_text digest = run_request_digest(submission->request.detail);
    if (submission->patch) {
        char *both = text_format("%s%s", digest.text, submission->patch);
        digest = digest_text(both);
        free(both);
    }
    return digest;
}

static bool check_patch(const service *svc, const run_request *request, const run_plan *plan,
                        kb_error *err)
{
    const config_project *project = config_project_find(&svc->cfg->projects, request->project, err);
    bool ok = project && config_project_check_patches(project, err);
    for (size_t i = 0; i < svc->devices->count; i++) {
        const device_info *dev = &svc->devices->items[i];
        for (size_t j = 0; ok && j < plan->job_count; j++)
            ok = !device_may_take(dev, &plan->jobs[j].where) || device_check_patches(dev, err);
    }
    return ok;
}

static int64_t submit(const service *svc, const run_submission *submission, kb_error *err)
{
    const char *key = submission->idempotency_key;
    const hex_text digest = digest_of(submission);

    /* A repeated request gets its first run, even if the suite has since been broken or removed. */
    store_tx *tx = store_read(svc->db);
    int64_t run = store_idempotency_find(tx, key, digest.text);
    if (!store_end(tx, err))
        return 0;
    if (run)
        return run;

    run_plan *plan = run_plan_new(svc, &submission->request, err);
    if (!plan || (submission->patch && !check_patch(svc, &submission->request, plan, err))) {
        run_plan_free(plan);
        return 0;
    }
    tx = store_write(svc->db);
    run = store_idempotency_find(tx, key, digest.text); /* a concurrent repeat may have won */
    if (!run) {
        run = run_enqueue(tx, submission, plan);
        if (key)
            store_idempotency_add(tx, key, digest.text, run);
    }
    const bool stored = store_end(tx, err);
    run_plan_free(plan);
    if (!stored)
        return 0;
    run_announce(svc, run);
    return run;
}

int64_t run_submit(const service *svc, const run_submission *submission, kb_error *err)
{
    cJSON *json = json_copy(submission->request.detail);
    const char *project = config_only_git_project(&svc->cfg->projects);
    if (project && submission->request.paired && !submission->request.project)
        json_set_string(json, "project", project);
    run_submission completed = *submission;
    completed.request = run_request_read(json);
    const int64_t run = submit(svc, &completed, err);
    cJSON_Delete(json);
    return run;
}
