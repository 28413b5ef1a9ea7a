#include "schedule/job_code.h"

#include "project/builds.h"
#include "store/projects.h"

static checkout *load(const service *svc, const store_job *job, const cJSON *order, station *st,
                      kb_error *err)
{
    const config_project *project =
        config_project_find(&svc->cfg->projects, json_string(order, "project"), err);
    if (!project)
        return NULL;
    const project_home home = project_home_of(project, svc->data_folder);
    checkout *co = project->repository
                       ? build_open(&home, json_string(order, "commit"), err)
                       : checkout_builtin(project, svc->suites_folder, svc->suites_folder);
    /* A job that gave way and has come back keeps what it tuned. */
    const bool retune =
        json_bool(json_get(order, "request"), "retune", false) && job->cases_done == 0;
    if (!co || station_use(st, co, home.cache, retune, err))
        return co;
    station_use(st, NULL, NULL, false, err);
    checkout_free(co);
    return NULL;
}

checkout *job_code_load(const service *svc, const store_job *job, station *st, kb_error *err)
{
    store_tx *tx = store_read(svc->db);
    cJSON *order = store_run_order(tx, job->run);
    checkout *co = store_end(tx, err) ? load(svc, job, order, st, err) : NULL;
    cJSON_Delete(order);
    return co;
}
