/* The stage `checkout`: fetches, and finds the commit and the branch that each new run means. */
#include <inttypes.h>
#include <stdlib.h>

#include "base/clock.h"
#include "exec/project/harness.h"
#include "exec/project/patch.h"
#include "pipeline/follow.h"
#include "pipeline/force_push.h"
#include "pipeline/refs.h"
#include "pipeline/stage_thread.h"
#include "queue/cancel.h"
#include "store/results/refs.h"
#include "store/runs/pairs.h"
#include "store/runs/patches.h"
#include "store/runs/projects.h"
#include "store/runs/run_log.h"
#include "util/git_fetch.h"
#include "util/git_history.h"

/* The repository as of the last fetch. */
typedef struct {
    cJSON *branches; /* NULL where they could not be fetched */
    char *default_branch;
    const char *default_tip; /* borrowed from `branches`; NULL if that branch does not exist */
    kb_error failure;
} fetched;

static char *choose_default_branch(const stage_thread *self, const cJSON *branches,
                                   const char *so_far)
{
    const char *configured = self->home.project->default_branch;
    if (configured || json_get(branches, "main"))
        return text_dup(configured ? configured : "main");
    if (so_far && json_get(branches, so_far))
        return text_dup(so_far);
    char *head = git_remote_head(&self->repo);
    return head ? head : text_dup("main");
}

/* False where the store fails. */
static bool fetch_branches(stage_thread *self, fetched *now)
{
    const char *name = self->home.project->name;
    if (self->home.project->is_work_tree || git_fetch(&self->repo, &now->failure))
        now->branches = git_branches(&self->repo, &now->failure);
    if (!now->branches)
        return true;
    store_tx *tx = store_read(self->svc->db);
    char *so_far = store_default_branch(tx, name);
    bool ok = stage_thread_commit(self, tx, 0);
    now->default_branch = choose_default_branch(self, now->branches, so_far);
    now->default_tip = json_string(now->branches, now->default_branch);
    if (ok && !text_equal(now->default_branch, so_far) &&
        !child_watch_interrupted(&self->watch, 0)) {
        tx = store_write(self->svc->db);
        store_default_branch_set(tx, name, now->default_branch);
        ok = stage_thread_commit(self, tx, 0);
    }
    free(so_far);
    return ok;
}

/* False where the store fails. */
static bool fetch(stage_thread *self, fetched *now)
{
    const bool is_awaited = atomic_exchange(&self->fetch_is_awaited, false);
    const int64_t started_ms = clock_epoch_ms();
    const bool ok = fetch_branches(self, now);
    const bool has_refs = now->branches && refs_record(self, now->default_tip, &now->failure);
    if (!is_awaited)
        return ok;
    if (!ok || child_watch_interrupted(&self->watch, 0)) {
        self->fetch_is_awaited = true;
        return ok;
    }
    store_tx *tx = store_write(self->svc->db);
    store_awaited_fetch_set(tx, self->home.project->name, started_ms,
                            has_refs ? NULL : now->failure.message);
    const bool stored = stage_thread_commit(self, tx, 0);
    events_publish(self->svc->events, (service_event){.kinds = EVENT_FETCHED});
    return stored;
}

/* The branch of a run whose request names none. A commit that was never merged must not enter the
 * default branch's trends. The caller frees the name. */
static char *branch_of(const stage_thread *self, const fetched *now, const char *ref,
                       const char *commit)
{
    if (text_equal(json_string(now->branches, git_branch_name(ref)), commit))
        return text_dup(git_branch_name(ref));
    if (now->default_tip && git_is_ancestor(&self->repo, commit, now->default_tip))
        return text_dup(now->default_branch);
    cJSON *holders = git_branches_containing(&self->repo, commit, &(kb_error){0});
    char *branch =
        text_dup(holders && holders->child ? holders->child->valuestring : GIT_NO_BRANCH);
    cJSON_Delete(holders);
    return branch;
}

static bool is_replaceable(const store_run *older, bool on_default_branch)
{
    const bool wanted_the_tip = !older->request.commit;
    return wanted_the_tip || (!on_default_branch && !text_equal(older->source, FOLLOW_SOURCE) &&
                              !text_equal(older->source, BACKFILL_SOURCE));
}

/* `run` is at the tip of its branch. */
static void replace_older_runs(stage_thread *self, int64_t run, bool on_default_branch)
{
    store_tx *tx = store_read(self->svc->db);
    store_runs waiting = store_runs_waiting_before(tx, run);
    store_end(tx, &(kb_error){0});
    for (size_t i = 0; i < waiting.count; i++) {
        if (is_replaceable(&waiting.items[i], on_default_branch))
            run_replace(self->svc, waiting.items[i].id, run);
    }
    store_runs_free(&waiting);
}

static bool record_commit(stage_thread *self, int64_t run, const git_commit *commit,
                          const char *branch, const git_hash *base, const git_hash lenders[SIDES])
{
    const store_commit known = {.id = commit->id.text,
                                .branch = branch,
                                .subject = commit->subject,
                                .author = commit->author,
                                .time_ms = commit->time_ms,
                                .history_time_ms = commit->history_time_ms,
                                .depth = commit->depth};
    store_tx *tx = store_write(self->svc->db);
    store_run_set_commit(tx, run, &known);
    store_log_line(tx, run, "commit %.12s on %s: %s", known.id, branch, known.subject);
    if (base->text[0]) {
        store_pair_set_base(tx, run, base->text);
        store_log_line(tx, run, "base %.12s", base->text);
    }
    for (run_side side = SIDE_HEAD; side <= SIDE_BASE; side++) {
        if (!lenders[side].text[0])
            continue;
        store_run_set_harness(tx, run, side, lenders[side].text);
        store_log_line(tx, run, "%.12s has no " MANIFEST_NAME ", and takes that of %.12s",
                       side == SIDE_BASE ? base->text : known.id, lenders[side].text);
    }
    store_run_move_jobs(tx, run, STAGE_CHECKOUT, STAGE_BUILD);
    return stage_thread_commit(self, tx, run);
}

/* A word for git_resolve() that a tag with the branch's name cannot capture. */
static const char *tip_of(const fetched *now, const char *branch)
{
    const char *tip = json_string(now->branches, branch);
    return tip ? tip : branch;
}

static bool find_own(stage_thread *self, const char *ref, git_hash *found, kb_error *err)
{
    return git_resolve(&self->repo, ref, found, err) &&
           git_check_not_foreign(&self->repo, found->text, err);
}

static bool find_head(stage_thread *self, const store_run *run, const char *ref, git_hash *found,
                      kb_error *err)
{
    if (!run->fetch_ref)
        return find_own(self, ref, found, err);
    return git_fetch_foreign(&self->repo, run->fetch_ref, err) &&
           git_resolve(&self->repo, ref, found, err);
}

/* Leaves `base` empty for a run that is not paired. */
static bool find_base(stage_thread *self, const fetched *now, const run_request *request,
                      const git_hash *head, git_hash *base, kb_error *err)
{
    if (!request->paired)
        return true;
    const char *ref = request->base;
    if (!find_own(self, ref ? ref : tip_of(now, now->default_branch), base, err))
        return error_prefix(err, "base");
    if (!request->merge_base)
        return true;
    const git_hash target = *base;
    if (!git_merge_base(&self->repo, head->text, target.text, base, err))
        return false;
    /* A head that has been merged is its own merge base, and would pass whatever it changed. */
    return !text_equal(base->text, head->text) ||
           git_first_parent(&self->repo, head->text, base, err);
}

/* A commit without kbench.json borrows the default branch's. The base borrows the head's only if
 * that branch has none either, as in the change that adds the file. */
static bool find_lenders(stage_thread *self, const fetched *now, const git_hash *head,
                         const git_hash *base, git_hash lenders[SIDES], kb_error *err)
{
    const char *tip = now->default_tip;
    git_hash *to_head = &lenders[SIDE_HEAD];
    if (tip && !harness_find_lender(&self->repo, head->text, STRV(tip), to_head, err))
        return false;
    /* A commit that removes kbench.json is broken, and must not pass with a borrowed one. */
    if (to_head->text[0] && git_ever_had_path(&self->repo, head->text, MANIFEST_NAME))
        *to_head = (git_hash){{0}};
    return !base->text[0] ||
           harness_find_lender(&self->repo, base->text, STRV(tip ? tip : head->text, head->text),
                               &lenders[SIDE_BASE], err);
}

/* For a run that the stage `build` sent back. It keeps its commits, wherever its refs are now. */
static bool place_again(stage_thread *self, const store_run *run)
{
    kb_error err;
    git_hash found;
    if (!find_head(self, run, run->commit, &found, &err) ||
        (run->base && !git_resolve(&self->repo, run->base, &found, &err)))
        return stage_thread_fail(self, run->id, (stage_failure){.message = err.message});
    store_tx *tx = store_write(self->svc->db);
    store_run_move_jobs(tx, run->id, STAGE_CHECKOUT, STAGE_BUILD);
    return stage_thread_commit(self, tx, run->id);
}

/* Also for a run that the stage `build` sent back: the same diff gives the same commit. */
static bool place_patch(stage_thread *self, const fetched *now, const store_run *run)
{
    store_tx *tx = store_read(self->svc->db);
    store_patch patch = store_patch_get(tx, run->id);
    bool ok = stage_thread_commit(self, tx, 0);
    const project_home home = stage_thread_home_of(self, run, SIDE_HEAD);
    const git_repo repo = project_home_repo(&home, &self->watch);
    const char *tip = now->default_tip;
    kb_error err;
    git_hash id, base, lenders[SIDES] = {0};
    git_commit commit;
    if (ok && patch.diff) { /* A run that has been cancelled has none. */
        const bool placed =
            (find_own(self, run->base ? run->base : run->request.base, &base, &err) ||
             error_prefix(&err, "the base of a patch must have been pushed")) &&
            (!tip ||
             harness_find_lender(&self->repo, base.text, STRV(tip), &lenders[SIDE_BASE], &err)) &&
            patch_prepare(&home, &self->home, base.text, patch.diff, patch.sender, &self->watch,
                          &id, &err) &&
            git_describe(&repo, id.text, &commit, &err);
        ok = placed ? record_commit(self, run->id, &commit, GIT_NO_BRANCH, &base, lenders)
                    : stage_thread_fail(self, run->id, (stage_failure){.message = err.message});
    }
    store_patch_free(&patch);
    return ok;
}

/* False where the store fails. */
static bool place_run(stage_thread *self, const fetched *now, const store_run *run)
{
    if (!stage_thread_take_up(self, run->id))
        return true;
    if (!now->branches)
        return stage_thread_fail(self, run->id, (stage_failure){.message = now->failure.message});
    if (run->is_patch)
        return place_patch(self, now, run);
    if (run->commit)
        return place_again(self, run);
    const run_request *request = &run->request;
    const char *named_branch = request->branch, *ref = request->commit;
    if (!ref) {
        named_branch = named_branch ? named_branch : now->default_branch;
        ref = tip_of(now, named_branch);
    }
    kb_error err;
    git_hash id, base = {{0}}, lenders[SIDES] = {0};
    git_commit commit;
    if (!find_head(self, run, ref, &id, &err) || !find_base(self, now, request, &id, &base, &err) ||
        !find_lenders(self, now, &id, &base, lenders, &err) ||
        !git_describe(&self->repo, id.text, &commit, &err))
        return stage_thread_fail(self, run->id, (stage_failure){.message = err.message});
    char *branch = named_branch ? text_dup(named_branch) : branch_of(self, now, ref, id.text);
    /* After an interrupt git's queries all give false, so `branch` may be wrong. */
    const bool interrupted = child_watch_interrupted(&self->watch, 0);
    const bool ok = interrupted || record_commit(self, run->id, &commit, branch, &base, lenders);
    /* A backfill waits for idle time, so it must not replace a run that is due now. */
    if (ok && !interrupted && !text_equal(run->source, BACKFILL_SOURCE) &&
        text_equal(json_string(now->branches, branch), id.text))
        replace_older_runs(self, run->id, text_equal(branch, now->default_branch));
    free(branch);
    return ok;
}

typedef enum { TURN_DONE, TURN_CUT_SHORT, TURN_STORE_FAILED } turn_outcome;

/* A run that is asked for meanwhile needs a new fetch, and may be more urgent than the rest. */
static turn_outcome place_runs(stage_thread *self, const fetched *now, const store_runs *runs)
{
    for (size_t i = 0; i < runs->count; i++) {
        if (i > 0 && stage_thread_should_yield(self))
            return TURN_CUT_SHORT;
        if (!place_run(self, now, &runs->items[i]))
            return TURN_STORE_FAILED;
    }
    return TURN_DONE;
}

/* Only runs that were queued before the fetch began are placed by it. The fetch is the first run's:
 * that run's log shows it, and cancelling that run ends it. */
static turn_outcome fetch_and_place(stage_thread *self, const store_runs *runs, bool poll_is_due)
{
    if (!stage_thread_take_up(self, runs->count ? runs->items[0].id : 0))
        return TURN_CUT_SHORT;
    if (!self->home.project->is_work_tree)
        child_watch_note(&self->watch, "fetching the repository");
    fetched now = {0};
    turn_outcome outcome = !fetch(self, &now) ? TURN_STORE_FAILED
                           : child_watch_interrupted(&self->watch, 0)
                               ? TURN_CUT_SHORT
                               : place_runs(self, &now, runs);
    if (stage_thread_take_up(self, 0) && outcome == TURN_DONE && poll_is_due) {
        if (!now.branches)
            follow_note_failure(self, now.failure.message);
        else if (!follow_branches(self, now.branches, now.default_branch))
            outcome = TURN_CUT_SHORT;
    }
    if (outcome == TURN_DONE && now.branches)
        force_push_reconcile(self, now.default_branch, now.default_tip);
    cJSON_Delete(now.branches);
    free(now.default_branch);
    return outcome;
}

int64_t checkout_turn(stage_thread *self)
{
    const config_project *project = self->home.project;
    const bool poll_is_due =
        project->follow_count > 0 && clock_monotonic_ns() >= self->next_poll_ns;
    if (poll_is_due && self->next_poll_ns == 0 && !follow_take_over_places(self))
        return STAGE_THREAD_RETRY_MS;
    store_tx *tx = store_read(self->svc->db);
    store_runs runs = store_runs_to_check_out(tx, project->name);
    self->last_run = store_last_run(tx);
    turn_outcome outcome = stage_thread_commit(self, tx, 0) ? TURN_DONE : TURN_STORE_FAILED;
    if (outcome == TURN_DONE && (poll_is_due || runs.count > 0 || self->fetch_is_awaited))
        outcome = fetch_and_place(self, &runs, poll_is_due);
    store_runs_free(&runs);
    if (outcome != TURN_DONE)
        return outcome == TURN_CUT_SHORT ? 0 : STAGE_THREAD_RETRY_MS;
    if (project->follow_count == 0)
        return WAKEUP_FOREVER;
    if (poll_is_due)
        self->next_poll_ns = clock_monotonic_ns() + project->poll_ms * 1000000;
    const int64_t left_ns = self->next_poll_ns - clock_monotonic_ns();
    return left_ns > 0 ? left_ns / 1000000 + 1 : 0;
}
