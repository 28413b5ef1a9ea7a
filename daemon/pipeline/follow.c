#include "pipeline/follow.h"

#include <fnmatch.h>
#include <stdlib.h>

#include "queue/request.h"
#include "queue/submit.h"
#include "store/runs/projects.h"
#include "util/git_history.h"
#include "util/log.h"

enum { POLLS_IN_AN_OUTAGE = 3 };

/* Oldest first. Gives only the tip if the branch is new, or has moved back. */
static cJSON *new_commits(const stage_thread *self, const char *last, const cJSON *branch)
{
    const char *tip = branch->valuestring;
    cJSON *commits = last ? git_commits_between(&self->repo, last, tip, &(kb_error){0}) : NULL;
    if (!commits)
        commits = cJSON_CreateArray();
    if (!commits->child)
        json_append_string(commits, tip);
    int excess = cJSON_GetArraySize(commits) - FOLLOW_MAX_COMMITS;
    if (excess > 0)
        log_warning("%s: %s has gained more than %d commits; the oldest %d are not measured",
                    self->home.project->name, branch->string, FOLLOW_MAX_COMMITS, excess);
    for (; excess > 0; excess--)
        cJSON_DeleteItemFromArray(commits, 0);
    return commits;
}

/* Stores the run and the branch's progress in one transaction, so a crash leaves both or neither.
 */
static bool queue_commit(stage_thread *self, const config_follow *follow, const char *key,
                         const char *branch, const char *commit)
{
    cJSON *request = json_copy(follow->request);
    json_set_string(request, "branch", branch);
    /* A run that asks for the tip is replaced by the next push. */
    if (follow->each_commit)
        json_set_string(request, "commit", commit);
    const run_submission submission = {.request = run_request_read(request),
                                       .source = FOLLOW_SOURCE};
    kb_error refusal;
    run_plan *plan = run_plan_new(self->svc, &submission.request, &refusal);
    store_tx *tx = store_write(self->svc->db);
    const int64_t run = plan ? run_enqueue(tx, &submission, plan)
                             : run_record_failure(tx, &submission, refusal.message);
    store_followed_commit_set(tx, self->home.project->name, key, branch, commit, run);
    const bool stored = stage_thread_commit(self, tx, run);
    run_plan_free(plan);
    cJSON_Delete(request);
    return stored;
}

/* False if it queued runs and should now yield. */
static bool follow_branch(stage_thread *self, const config_follow *follow, const char *key,
                          const cJSON *branch)
{
    store_tx *tx = store_read(self->svc->db);
    char *last = store_followed_commit(tx, key, branch->string);
    bool yields = false;
    if (stage_thread_commit(self, tx, 0) && !text_equal(last, branch->valuestring)) {
        cJSON *commits = new_commits(self, follow->each_commit ? last : NULL, branch);
        const cJSON *commit = commits->child;
        while (commit && !yields && !child_watch_interrupted(&self->watch, 0) &&
               queue_commit(self, follow, key, branch->string, commit->valuestring)) {
            commit = commit->next;
            yields = stage_thread_should_yield(self);
        }
        cJSON_Delete(commits);
    }
    free(last);
    return !yields;
}

bool follow_take_over_places(stage_thread *self)
{
    const config_project *project = self->home.project;
    cJSON *keys = cJSON_CreateArray();
    for (size_t i = 0; i < project->follow_count; i++)
        json_append_string(keys, run_request_digest(project->follows[i].request).text);
    store_tx *tx = store_write(self->svc->db);
    store_followed_set_keys(tx, project->name, keys);
    cJSON_Delete(keys);
    return stage_thread_commit(self, tx, 0);
}

bool follow_branches(stage_thread *self, const cJSON *branches, const char *default_branch)
{
    const config_project *project = self->home.project;
    self->failed_polls = 0;
    for (size_t i = 0; i < project->follow_count; i++) {
        const config_follow *follow = &project->follows[i];
        const hex_text key = run_request_digest(follow->request);
        const char *pattern = follow->branch ? follow->branch : default_branch;
        bool matched = false;
        for (const cJSON *branch = branches->child; branch; branch = branch->next) {
            if (fnmatch(pattern, branch->string, 0) != 0)
                continue;
            if (!follow_branch(self, follow, key.text, branch))
                return false;
            matched = true;
        }
        if (!matched && self->next_poll_ns == 0)
            log_warning("%s: no branch matches \"%s\" yet", project->name, pattern);
    }
    return true;
}

void follow_note_failure(stage_thread *self, const char *message)
{
    const config_project *project = self->home.project;
    if (self->failed_polls == POLLS_IN_AN_OUTAGE)
        return;
    log_warning("%s: %s", project->name, message);
    if (++self->failed_polls < POLLS_IN_AN_OUTAGE)
        return;
    const run_submission submission = {.request = run_request_read(project->follows[0].request),
                                       .source = FOLLOW_SOURCE};
    char *why = text_format("cannot look for new commits: %s", message);
    store_tx *tx = store_write(self->svc->db);
    if (!stage_thread_commit(self, tx, run_record_failure(tx, &submission, why)))
        self->failed_polls--;
    free(why);
}
