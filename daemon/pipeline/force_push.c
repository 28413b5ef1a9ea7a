#include "pipeline/force_push.h"

#include "store/results/dropped_commits.h"
#include "util/git_history.h"
#include "util/log.h"

enum { RUNS_PER_TRANSACTION = 20 };

/* Git walks only the commits that lie between the former tips and `tip`. */
static void record_tip(stage_thread *self, const store_branch *branch, const char *tip,
                       const cJSON *former_tips, bool may_regain)
{
    kb_error err;
    cJSON *lost = git_commits_lost(&self->repo, former_tips, tip, &err);
    cJSON *gained = lost && may_regain ? git_commits_gained(&self->repo, former_tips, tip, &err)
                                       : cJSON_CreateArray();
    if (lost && gained) {
        store_tx *tx = store_write(self->svc->db);
        store_branch_tip_set(tx, branch, tip, lost, gained);
        if (stage_thread_commit(self, tx, 0) && lost->child)
            log_info("%s: commits dropped from %s: %d", branch->project, branch->name,
                     cJSON_GetArraySize(lost));
    } else if (!child_watch_interrupted(&self->watch, 0)) {
        log_warning("%s: cannot tell which commits %s still holds: %s", branch->project,
                    branch->name, err.message);
    }
    cJSON_Delete(lost);
    cJSON_Delete(gained);
}

static void move_runs(stage_thread *self, const store_branch *branch, run_move move)
{
    store_tx *tx = store_read(self->svc->db);
    cJSON *runs = store_runs_to_move(tx, branch, move);
    bool ok = stage_thread_commit(self, tx, 0);
    while (ok && runs->child && !child_watch_interrupted(&self->watch, 0)) {
        const int64_t first = (int64_t)runs->child->valuedouble;
        cJSON *batch = cJSON_CreateArray();
        for (int i = 0; i < RUNS_PER_TRANSACTION && runs->child; i++)
            json_append(batch, cJSON_DetachItemFromArray(runs, 0));
        tx = store_write(self->svc->db);
        store_runs_move(tx, branch, move, batch);
        /* Announcing a run wakes the analysis and refreshes open pages. */
        ok = stage_thread_commit(self, tx, first);
        cJSON_Delete(batch);
    }
    cJSON_Delete(runs);
}

void force_push_reconcile(stage_thread *self, const char *branch, const char *tip)
{
    if (!tip)
        return;
    const store_branch known = {.project = self->home.project->name, .name = branch};
    store_tx *tx = store_read(self->svc->db);
    const bool has_moved = !store_branch_tip_is(tx, &known, tip);
    cJSON *former_tips = store_branch_former_tips(tx, &known);
    const bool may_regain = store_branch_has_dropped_commits(tx, &known);
    if (stage_thread_commit(self, tx, 0) && has_moved)
        record_tip(self, &known, tip, former_tips, may_regain);
    cJSON_Delete(former_tips);
    /* Even if the tip has not moved: results of a dropped commit can arrive later. */
    move_runs(self, &known, RUNS_LEAVE);
    move_runs(self, &known, RUNS_RETURN);
}
