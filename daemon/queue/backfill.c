#include "queue/backfill.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "exec/project/builds.h"
#include "store/results/refs.h"
#include "store/runs/projects.h"
#include "util/git_history.h"

static cJSON *tagged_commits(const service *svc, const backfill_request *wanted, kb_error *err)
{
    store_tx *tx = store_read(svc->db);
    cJSON *commits = store_tagged_commits(tx, wanted->request.project, wanted->tags);
    const int count = cJSON_GetArraySize(commits);
    if (count == 0)
        store_fail(tx, ERROR_NOT_FOUND, "no tag of %s matches \"%s\"", wanted->request.project,
                   wanted->tags);
    if (count > BACKFILL_MAX_COMMITS)
        store_fail(tx, ERROR_INVALID, "\"%s\" matches the tags of %d commits; the limit is %d",
                   wanted->tags, count, BACKFILL_MAX_COMMITS);
    if (store_end(tx, err))
        return commits;
    cJSON_Delete(commits);
    return NULL;
}

static cJSON *last_commits(const service *svc, const backfill_request *wanted, kb_error *err)
{
    const char *name = wanted->request.project;
    const project_home home =
        project_home_of(config_project_find(&svc->cfg->projects, name, err), svc->data_folder);
    const git_repo repo = project_home_repo(&home, &(child_watch){.interrupt_fd = -1});
    store_tx *tx = store_read(svc->db);
    char *branch = store_default_branch(tx, name);
    char *ref = text_format("refs/heads/%s", branch ? branch : "main");
    git_hash tip;
    cJSON *commits = store_end(tx, err) && git_resolve(&repo, ref, &tip, err)
                         ? git_last_commits(&repo, tip.text, wanted->last, err)
                         : NULL;
    free(ref);
    free(branch);
    return commits;
}

static void add_run_id(cJSON *runs, int64_t run)
{
    const cJSON *listed;
    cJSON_ArrayForEach (listed, runs) {
        if ((int64_t)listed->valuedouble == run)
            return;
    }
    json_append(runs, cJSON_CreateNumber((double)run));
}

/* Gives the new run, or 0 if none is needed. */
static int64_t queue_commit(store_tx *tx, const backfill_request *wanted, const run_plan *plan,
                            const char *commit, cJSON *item)
{
    cJSON *request = json_copy(wanted->request.detail), *runs = json_array_at(item, "runs");
    json_set_string(request, "commit", commit);
    const run_submission submission = {.request = run_request_read(request),
                                       .source = BACKFILL_SOURCE,
                                       .requested_by = wanted->requested_by};
    run_plan needed = {.jobs = alloc_zeroed(plan->job_count, sizeof *plan->jobs)};
    for (const planned_job *job = plan->jobs; job < plan->jobs + plan->job_count; job++) {
        const device_info *dev = job->where.device;
        const int64_t earlier = store_run_covering(tx, &submission.request, dev->model,
                                                   job->where.any_of_model ? NULL : dev->id);
        if (earlier)
            add_run_id(runs, earlier);
        else
            needed.jobs[needed.job_count++] = *job;
    }
    const int64_t run = needed.job_count ? run_enqueue(tx, &submission, &needed) : 0;
    if (run)
        add_run_id(runs, run);
    json_set_string(item, "commit", commit);
    json_set(item, "tags", store_tags_of_commit(tx, wanted->request.project, commit));
    json_set_bool(item, "queued", run != 0);
    free(needed.jobs);
    cJSON_Delete(request);
    return run;
}

static cJSON *queue_commits(const service *svc, const backfill_request *wanted,
                            const run_plan *plan, const cJSON *commits, kb_error *err)
{
    cJSON *items = cJSON_CreateArray();
    int64_t last_run = 0;
    store_tx *tx = store_write(svc->db);
    const cJSON *commit;
    cJSON_ArrayForEach (commit, commits) {
        const int64_t run = queue_commit(tx, wanted, plan, commit->valuestring,
                                         json_append(items, cJSON_CreateObject()));
        last_run = run ? run : last_run;
    }
    if (!store_end(tx, err)) {
        cJSON_Delete(items);
        return NULL;
    }
    if (last_run)
        run_announce(svc, last_run);
    return items;
}

cJSON *backfill_submit(const service *svc, const backfill_request *wanted, kb_error *err)
{
    run_plan *plan = run_plan_new(svc, &wanted->request, err);
    cJSON *commits = plan ? (wanted->tags ? tagged_commits : last_commits)(svc, wanted, err) : NULL;
    cJSON *items = commits ? queue_commits(svc, wanted, plan, commits, err) : NULL;
    cJSON_Delete(commits);
    run_plan_free(plan);
    return items;
}
