/* projects.h: the configuration's `projects` (docs/reference/projects.md), checked. */
#pragma once

#include "model/run_request.h"
#include "util/confinement.h"
#include "util/jsonc.h"
#include "util/strv.h"

typedef struct {
    const char *branch; /* a name or a shell pattern; NULL for the default branch */
    bool each_commit;   /* else only the newest */
    cJSON *request;     /* the body of its POST runs, but for `commit` and `branch` */
} config_follow;

/* What belongs to this machine. The rest is in each commit's kbench.json. */
typedef struct {
    const char *name;
    const char *repository;                     /* NULL for `builtin` alone */
    const char *default_branch, *python, *user; /* NULL where not given */
    strv env, launcher;                         /* `env` holds "NAME=value" */
    bool confine, patches;
    bool is_work_tree; /* `repository` is the user's, and git_work_tree_pair() made its copy */
    const char *build_inputs; /* what else must be the same for a build to be reused; or NULL */
    confinement *confinement; /* from projects_confine(); else NULL */
    int keep_builds;
    int64_t poll_ms;
    config_follow *follows;
    size_t follow_count;
    const cJSON *node; /* for jsonc_error(); NULL for an unlisted `builtin` */
} config_project;

/* `builtin` is always there, and first. It borrows from the document. */
typedef struct {
    config_project *items;
    size_t count;
} config_projects;

/* `list` may be NULL. Call config_projects_free() either way. */
bool config_projects_read(config_projects *projects, const jsonc *doc, const cJSON *list,
                          kb_error *err);
void config_projects_free(config_projects *projects);

bool config_project_check_patches(const config_project *project, kb_error *err); /* may one run? */

/* A NULL name is `builtin`. NULL where there is none, with the nearest name in `err`. */
const config_project *config_project_find(const config_projects *projects, const char *name,
                                          kb_error *err);

/* The name of the one project that has a repository; NULL if there are more, or none. */
const char *config_only_git_project(const config_projects *projects);
