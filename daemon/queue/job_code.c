#include "queue/job_code.h"

#include "exec/project/builds.h"
#include "exec/project/patch.h"
#include "store/runs/runs.h"

static bool load(const service *svc, const store_job *job, const store_run *run,
                 case_runner *const case_runners[SIDES], checkout *code[SIDES], kb_error *err)
{
    const config_project *project = config_project_find(&svc->cfg->projects, run->project, err);
    if (!project)
        return false;
    project_home home = project_home_of(project, svc->data_folder);
    if (device_transport_of(case_runner_device(case_runners[SIDE_HEAD]))->has_own_files)
        home = project_home_for_ssh_hosts(&home);
    if (run->is_patch && !device_check_patches(case_runner_device(case_runners[SIDE_HEAD]), err))
        return false;
    const project_home of_head = run->is_patch ? project_home_for_patch(&home, run->id) : home;
    code[SIDE_HEAD] = project->repository
                          ? build_open(&of_head, store_run_source(run, SIDE_HEAD), err)
                          : checkout_builtin(project, svc->suites_folder, svc->suites_folder);
    /* A job that was preempted keeps what it had tuned. */
    const bool retune = run->request.retune && job->cases_done == 0;
    if (!code[SIDE_HEAD] ||
        !case_runner_use(case_runners[SIDE_HEAD], code[SIDE_HEAD], of_head.cache, retune, err))
        return false;
    if (!run->base)
        return true;
    code[SIDE_BASE] = build_open(&home, store_run_source(run, SIDE_BASE), err);
    if (!code[SIDE_BASE] ||
        !case_runner_use(case_runners[SIDE_BASE], code[SIDE_BASE], home.cache, false, err))
        return false;
    /* The worker has yet to clear an interrupt that was meant for its last job. */
    child_watch uninterrupted = *case_runner_watch(case_runners[SIDE_HEAD]);
    uninterrupted.interrupt_fd = -1;
    if (run->is_patch)
        patch_copy_cache(code[SIDE_HEAD], case_runner_cache_folder(case_runners[SIDE_BASE]),
                         case_runner_cache_folder(case_runners[SIDE_HEAD]), &uninterrupted);
    return true;
}

bool job_code_load(const service *svc, const store_job *job, case_runner *const case_runners[SIDES],
                   checkout *code[SIDES], kb_error *err)
{
    code[SIDE_HEAD] = code[SIDE_BASE] = NULL;
    store_tx *tx = store_read(svc->db);
    store_run run = store_run_load(tx, job->run);
    const bool ok = store_end(tx, err) && load(svc, job, &run, case_runners, code, err);
    store_run_free(&run);
    return ok;
}
