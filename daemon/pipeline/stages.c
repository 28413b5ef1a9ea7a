#include "pipeline/stages.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "pipeline/stage_thread.h"
#include "queue/request.h"
#include "store/runs/projects.h"

static stage_thread_turn *const turns[] = {checkout_turn, build_turn, bisect_turn};

struct stages {
    stage_thread **threads;
    size_t count;
};

static bool check_follows(const service *svc, const config_project *project, kb_error *err)
{
    for (size_t i = 0; i < project->follow_count; i++) {
        if (!run_request_check(NULL, project->follows[i].request, err))
            return error_prefix(err, "follow[%zu]", i);
    }
    if (!project->default_branch)
        return true;
    store_tx *tx = store_write(svc->db);
    store_default_branch_set(tx, project->name, project->default_branch);
    return store_end(tx, err);
}

static bool start_project(stages *all, const service *svc, const config_project *project,
                          kb_error *err)
{
    const project_home home = project_home_of(project, svc->data_folder);
    if (!project_home_prepare(&home, err) || !check_follows(svc, project, err))
        return error_prefix(err, "the project \"%s\"", project->name);
    for (size_t i = 0; i < COUNT_OF(turns); i++) {
        if (turns[i] != bisect_turn && !project->repository)
            continue;
        if (!(all->threads[all->count++] = stage_thread_start(svc, project, turns[i], err)))
            return false;
    }
    return true;
}

stages *stages_start(const service *svc, kb_error *err)
{
    const config_projects *projects = &svc->cfg->projects;
    stages *all = alloc_zeroed(1, sizeof *all);
    all->threads =
        (stage_thread **)alloc_zeroed(COUNT_OF(turns) * projects->count, sizeof(stage_thread *));
    for (size_t i = 0; i < projects->count; i++) {
        if (!start_project(all, svc, &projects->items[i], err)) {
            stages_stop(all);
            return NULL;
        }
    }
    return all;
}

void stages_stop(stages *all)
{
    if (!all)
        return;
    for (size_t i = 0; i < all->count; i++)
        stage_thread_stop(all->threads[i]);
    free((void *)all->threads);
    free(all);
}
