#include "cli/profile.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "exec/case_runner.h"
#include "suite/case.h"

/* Cases that differ only in how they are timed are the same case to a profiler. */
static const cJSON *only_case(const cJSON *jobs, kb_error *err)
{
    const cJSON *first = jobs->child->child, *other = first;
    while (other && cJSON_Compare(json_get(other, "identity"), json_get(first, "identity"), true))
        other = other->next;
    if (!first || other || jobs->child->next)
        error_set(err, ERROR_INVALID,
                  "profiling takes one case on one device: choose it with --filter and --device");
    else if (case_is_script(first))
        error_set(err, ERROR_INVALID, "to profile a script, put the profiler before its command");
    else
        return first;
    return NULL;
}

static char *report_path(const cJSON *definition)
{
    char *cwd = getcwd(NULL, 0);
    char *path = text_format("%s/%s-%s.ncu-rep", cwd ? cwd : ".",
                             json_string(definition, "operator"), json_string(definition, "impl"));
    free(cwd);
    return path;
}

static bool launch(const local_project *local, const device_info *dev, const cJSON *definition,
                   const char *const *profiler, kb_error *err)
{
    config_project settings = local->settings;
    settings.launcher = (strv){0};
    strv_add_all(&settings.launcher, local->settings.launcher.items);
    strv_add_all(&settings.launcher, profiler);
    checkout co = *local->co;
    co.project = &settings;
    const bench_case wanted = case_read(definition);
    case_runner *cr = case_runner_new(dev, local_print_line, NULL);
    const bool ok = case_runner_use(cr, &co, local->cache_root, false, err) &&
                    executor_profile(case_runner_executor(cr), &wanted, err);
    case_runner_free(cr);
    strv_free(&settings.launcher);
    return ok;
}

exit_status profile_case(const local_project *local, const cJSON *jobs,
                         const device_choice *choices, const char *profiler)
{
    kb_error err;
    const cJSON *definition = only_case(jobs, &err);
    if (!definition)
        return cli_fail(&err);
    if (!profiler && !device_is_gpu(choices->device)) {
        error_set(&err, ERROR_INVALID,
                  "Nsight Compute needs a GPU; name another profiler with --profiler");
        return cli_fail(&err);
    }
    if (device_transport_of(choices->device)->has_own_files) {
        error_set(&err, ERROR_INVALID, "to profile on an SSH host, run this command there");
        return cli_fail(&err);
    }
    char *report = report_path(definition),
         *line = text_format("exec %s \"$@\"", profiler ? profiler : "");
    const char *const *words = profiler
                                   ? STRV("sh", "-c", line, "sh")
                                   : STRV("ncu", "--profile-from-start", "off", "--clock-control",
                                          "none", "--set", "full", "-f", "-o", report);
    const bool ok = launch(local, choices->device, definition, words, &err);
    if (ok && !profiler)
        puts(report);
    free(line);
    free(report);
    return ok ? EXIT_FINE : cli_fail(&err);
}
