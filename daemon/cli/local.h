/* local.h: the code that a command without a service works on: the work tree of the project around
 * the current folder, or else the built-in operators. */
#pragma once

#include "cli/setup.h"
#include "exec/project/checkout.h"

typedef struct {
    config_project settings; /* the configuration's for a project of this name, with our options */
    char *name, *python;
    char *cache_root; /* for case_runner_use() */
    checkout *co;
    const catalog *cat; /* from local_describe() on */
    catalog *own_cat;
} local_project;

bool local_is_path(const char *suite_name);
bool local_is_script(const char *suite_name); /* a Python file stands in for a suite */

/* Looks for a kbench.json from the suite's file upwards, or with a NULL path from the working
 * folder, unless `--suites` is given. `args` may be NULL. Call local_close() either way. */
bool local_open(local_project *local, const setup *here, const char *suite_path,
                const cli_args *args, kb_error *err);
void local_close(local_project *local);

bool local_describe(local_project *local, const setup *here, kb_error *err);
suite *local_load_suite(const local_project *local, const char *name, kb_error *err);
suite *local_load_script(const local_project *local, const char *path, const char *const *args,
                         kb_error *err);

/* `project`, `time` and what is known of `commit`, `commit_time` and `branch`. The caller frees it.
 */
cJSON *local_describe_origin(const local_project *local, const char *suite_name,
                             const char *filter);

void local_print_line(void *context, const char *line); /* prints a child's line on stderr */
