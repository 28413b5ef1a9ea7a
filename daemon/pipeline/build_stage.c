/* The stage `build`: builds a run's commit, and gives its jobs the cases of that commit's suite. */
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "exec/project/harness.h"
#include "exec/project/patch.h"
#include "exec/repeat.h"
#include "gate/pairing.h"
#include "pipeline/build_site.h"
#include "pipeline/stage_thread.h"
#include "queue/plan.h"
#include "store/runs/patches.h"
#include "store/runs/projects.h"
#include "store/runs/run_log.h"
#include "suite/folder.h"
#include "util/git_history.h"

static suite *load_suite(const checkout *co, const char *name, const catalog *cat, bool is_borrowed,
                         kb_error *err)
{
    suite *s = suite_folder_find(co->suites_folder, name, cat, err);
    if (s) {
        if (is_borrowed)
            suite_find_scripts_if_present(s, co->folder);
        else /* A script that is missing gives an error, and the others are still measured. */
            suite_find_scripts(s, co->folder, &(kb_error){0});
        return s;
    }
    /* If the checkout exists but has no suites folder, the commit is at fault. */
    if (access(co->suites_folder, F_OK) != 0 && access(co->folder, F_OK) == 0)
        err->kind = ERROR_INVALID;
    error_prefix(err, "cannot load the suite");
    return NULL;
}

/* The cases of each job of the run, in a plan; or NULL, with one of three kinds of error:
 *   ERROR_INVALID      the commit is broken
 *   ERROR_NOT_FOUND    the commit builds, but lacks the suite or the cases that were asked for
 *   ERROR_UNAVAILABLE  the machine or the network failed, so nothing is known of the commit */
static run_plan *build_and_plan(stage_thread *self, const store_run *run, run_side side,
                                build_preview *preview, kb_error *err)
{
    const run_request *request = &run->request;
    const build_source source = store_run_source(run, side);
    const project_home home = stage_thread_home_of(self, run, side);
    built_commit built;
    suite *s = build_site_build(self, &home, request, source, preview, &built, err)
                   ? load_suite(built.co, request->suite, built.operators,
                                source.harness_commit != NULL, err)
                   : NULL;
    char *take_harness = s && source.harness_commit
                             ? harness_command(built.co->manifest, source.harness_commit)
                             : NULL;
    /* Nobody can check out a working tree's files. */
    const bool is_work_tree =
        home.is_patch || (home.project->is_work_tree && text_equal(source.commit, request->commit));
    const repeat_origin origin = {.suite = request->suite,
                                  .commit = is_work_tree ? NULL : source.commit,
                                  .after_checkout = take_harness,
                                  .cfg = self->svc->cfg,
                                  .project = request->project,
                                  .seed = run->seed,
                                  .own_seeds = run->is_history};
    run_plan *plan = s ? run_plan_for_suite(self->svc, s, request, &origin, err) : NULL;
    if (s && !plan)
        err->kind = ERROR_NOT_FOUND;
    free(take_harness);
    suite_free(s);
    catalog_free(built.operators);
    checkout_free(built.co);
    return plan;
}

static const cJSON *cases_for(const run_plan *plan, const store_job *job)
{
    for (size_t i = 0; plan && i < plan->job_count; i++) {
        const device_choice *where = &plan->jobs[i].where;
        if (job->target_device_id[0]
                ? text_equal(where->device->id, job->target_device_id)
                : where->any_of_model && text_equal(where->device->model, job->device))
            return plan->jobs[i].cases;
    }
    return NULL;
}

typedef struct {
    bool paired;
    run_plan *head, *base; /* the base has none where it lacks the suite or the cases asked for */
    const cJSON *only;
    touched_files *touched;
} run_sides;

/* A job that already has cases was sent back to this stage because its build was lost. */
static void release_job(store_tx *tx, const store_job *job, const run_sides *sides)
{
    const char *device = job->target_device_id[0] ? job->target_device_id : job->device;
    store_job_set_stage(tx, job, STAGE_MEASURE);
    if (job->cases > 0)
        return;
    const cJSON *cases = cases_for(sides->head, job), *definition;
    if (sides->paired) {
        pairing_add_first(
            tx, job,
            &(pairing_cases){cases_for(sides->base, job), cases, sides->only, sides->touched});
    } else {
        cJSON_ArrayForEach (definition, cases)
            store_case_add(tx, job->id, definition, SIDE_NONE, 0);
    }
    const int64_t count = store_job_get(tx, job->id).cases;
    store_log_line(tx, job->run, "queued %" PRId64 " cases for %s", count, device);
    if (count == 0)
        store_job_end(tx, job, STATE_DONE, NULL);
}

static bool lacks_commit(stage_thread *self, const store_run *run, run_side side)
{
    const project_home home = stage_thread_home_of(self, run, side);
    const git_repo repo = project_home_repo(&home, &self->watch);
    return !git_resolve(&repo, store_run_source(run, side).commit, &(git_hash){{0}},
                        &(kb_error){0}) &&
           !child_watch_interrupted(&self->watch, 0);
}

/* Only the stage `checkout` may fetch. */
static bool return_to_checkout(stage_thread *self, int64_t run)
{
    run_output_flush(&self->output);
    store_tx *tx = store_write(self->svc->db);
    store_run_move_jobs(tx, run, STAGE_BUILD, STAGE_CHECKOUT);
    return stage_thread_commit(self, tx, run);
}

/* `cause` is from build_and_plan(). `side` is SIDE_NONE for a run that is not paired. */
static bool handle_failure(stage_thread *self, const store_run *run, run_side side, kb_error *cause)
{
    /* A data folder that was restored from a backup has no copy of the repository. */
    if (cause->kind == ERROR_UNAVAILABLE &&
        lacks_commit(self, run, side == SIDE_BASE ? SIDE_BASE : SIDE_HEAD))
        return return_to_checkout(self, run->id);
    const bool is_broken = cause->kind == ERROR_INVALID;
    if (side != SIDE_NONE && cause->kind != ERROR_NOT_FOUND)
        error_prefix(cause, "%s", run_side_names[side]);
    return stage_thread_fail(
        self, run->id,
        (stage_failure){.message = cause->message,
                        .is_build_error = is_broken,
                        .side = side,
                        .carry_over = side == SIDE_NONE && cause->kind != ERROR_NOT_FOUND});
}

static bool release_jobs(stage_thread *self, int64_t run, const run_sides *sides)
{
    run_output_flush(&self->output);
    if (!sides->paired)
        run_plan_keep_only(sides->head, sides->only);
    store_tx *tx = store_write(self->svc->db);
    run_plan_log_takeover(tx, run, sides->head);
    for (store_job job = {0}; (job = store_job_next_open(tx, run, job.id)).id;) {
        if (job.stage == STAGE_BUILD)
            release_job(tx, &job, sides);
    }
    return stage_thread_commit(self, tx, run);
}

/* False where the store fails. */
static bool build_sides(stage_thread *self, const store_run *run, build_preview *of_base)
{
    kb_error err;
    run_sides sides = {.paired = run->base != NULL, .only = run->only};
    sides.head = build_and_plan(self, run, SIDE_HEAD, NULL, &err);
    if (!sides.head)
        return handle_failure(self, run, sides.paired ? SIDE_HEAD : SIDE_NONE, &err);
    if (sides.paired && !(sides.base = build_and_plan(self, run, SIDE_BASE, of_base, &err))) {
        /* A base may lack the suite, but any other failure of the base fails the run. */
        if (err.kind != ERROR_NOT_FOUND) {
            run_plan_free(sides.head);
            return handle_failure(self, run, SIDE_BASE, &err);
        }
        child_watch_note(&self->watch, "base: %s", err.message);
    }
    const project_home home = stage_thread_home_of(self, run, SIDE_HEAD);
    const git_repo repo = project_home_repo(&home, &self->watch);
    if (sides.base && !sides.only && !run->request.ignore_paths)
        sides.touched = touched_new(&repo, run->base, run->commit);
    const bool ok = release_jobs(self, run->id, &sides);
    touched_free(sides.touched);
    run_plan_free(sides.base);
    run_plan_free(sides.head);
    return ok;
}

static bool build_run(stage_thread *self, const store_run *run)
{
    if (!stage_thread_take_up(self, run->id))
        return true;
    build_preview *of_base =
        run->base ? build_preview_start(self, &run->request, store_run_source(run, SIDE_BASE))
                  : NULL;
    const bool ok = build_sides(self, run, of_base);
    build_preview_free(of_base);
    return ok;
}

static void add_builds(strv *names, const store_run *run)
{
    for (run_side side = SIDE_HEAD; side <= SIDE_BASE; side++) {
        const build_source source = store_run_source(run, side);
        if (source.commit)
            strv_add(names, build_name_of(source).text);
    }
}

static bool patch_has_ended(void *db, int64_t run)
{
    store_tx *tx = store_read(db);
    const bool is_open = store_patch_is_open(tx, run);
    return store_end(tx, &(kb_error){0}) && !is_open;
}

int64_t build_turn(stage_thread *self)
{
    const config_project *project = self->home.project;
    store_tx *tx = store_read(self->svc->db);
    store_run run = store_run_load(tx, store_run_to_build(tx, project->name, project->keep_builds));
    store_runs users = store_runs_using_builds(tx, project->name);
    bool ok = stage_thread_commit(self, tx, 0);
    strv in_use = {0};
    add_builds(&in_use, &run);
    for (size_t i = 0; i < users.count; i++)
        add_builds(&in_use, &users.items[i]);
    store_runs_free(&users);
    const project_home sources = project_home_for_ssh_hosts(&self->home);
    if (ok) {
        builds_trim(&self->home, &in_use);
        builds_trim(&sources, &in_use);
        patches_trim(&self->home, patch_has_ended, self->svc->db);
    }
    ok = ok && (!run.id || build_run(self, &run));
    strv_free(&in_use);
    store_run_free(&run);
    if (!ok)
        return STAGE_THREAD_RETRY_MS;
    return run.id ? 0 : WAKEUP_FOREVER;
}
