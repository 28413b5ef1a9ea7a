#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "cli/report.h"
#include "cli/setup.h"
#include "exec/executor.h"
#include "exec/result.h"
#include "suite/case.h"
#include "suite/folder.h"
#include "util/build_info.h"
#include "util/iso_time.h"

typedef struct {
    report *rep;
    cJSON *origin; /* the fields that every result of the run shares */
    int done, total;
    bool device_failed;
} progress;

static executor *_Atomic active;
static volatile sig_atomic_t stopping;

static void stop(int signal_number)
{
    (void)signal_number;
    stopping = true;
    executor *ex = active;
    if (ex)
        executor_interrupt(ex);
}

static void print_runner_line(void *context, const char *line)
{
    (void)context;
    fprintf(stderr, "  | %s\n", line);
}

static cJSON *describe_origin(void)
{
    cJSON *origin = cJSON_CreateObject();
    json_set_string(origin, "project", "builtin");
    json_set_string(origin, "commit", this_build.commit);
    if (this_build.commit_time_ms)
        json_set_string(origin, "commit_time", iso_time_format(this_build.commit_time_ms).text);
    if (this_build.branch)
        json_set_string(origin, "branch", this_build.branch);
    json_set_string(origin, "time", iso_time_format(clock_epoch_ms()).text);
    return origin;
}

/* Takes `outcome`. */
static void record(progress *run, cJSON *outcome, bool announce)
{
    char *label = case_label(outcome), *summary = result_summary(outcome);
    run->done++;
    if (announce)
        fprintf(stderr, "[%d/%d] %s: %s\n", run->done, run->total, label, summary);
    cJSON *result = json_copy(run->origin);
    json_merge(result, outcome);
    report_add(run->rep, result);
    cJSON_Delete(result);
    cJSON_Delete(outcome);
    free(label);
    free(summary);
}

static void run_job(progress *run, const device_info *dev, const cJSON *cases)
{
    executor *ex = executor_new(dev, print_runner_line, NULL);
    active = ex;
    kb_error err;
    char *failure = NULL; /* the reason of every case, once the device cannot be opened */
    for (const cJSON *bench_case = cases->child; bench_case; bench_case = bench_case->next) {
        if (failure) {
            record(run, result_error(bench_case, dev, failure, err.message), false);
            continue;
        }
        /* Nobody is reading any more, as after `| head`. */
        if (ferror(stdout))
            stopping = true;
        if (stopping)
            executor_interrupt(ex);
        cJSON *result = NULL;
        const executor_status status = executor_run(ex, bench_case, &result, &err);
        if (status == EXECUTOR_NO_DEVICE) {
            cli_fail(&err);
            failure = text_dup(json_string(result, "reason"));
            run->device_failed = true;
        }
        record(run, result, status == EXECUTOR_DONE);
    }
    active = NULL;
    executor_free(ex);
    free(failure);
}

/* An array with the cases of each choice, so that a fault in any is found before one runs. */
static cJSON *plan_jobs(const suite *s, const device_choice *choices, size_t count,
                        const char *filter, kb_error *err)
{
    cJSON *jobs = cJSON_CreateArray();
    for (size_t i = 0; i < count; i++) {
        const suite_target target = setup_target(choices[i].device);
        cJSON *cases = suite_expand(s, &target, filter, err);
        if (!cases) {
            cJSON_Delete(jobs);
            return NULL;
        }
        const int case_count = cJSON_GetArraySize(json_append(jobs, cases));
        fprintf(stderr, "%s: %d case%s%s on %s (%s)\n", suite_name(s), case_count,
                case_count == 1 ? "" : "s", filter ? " matching the filter" : "", target.model,
                target.id);
    }
    return jobs;
}

static exit_status run_jobs(const cJSON *jobs, const device_choice *choices, bool as_json)
{
    /* A second signal ends the process at once. */
    const struct sigaction action = {.sa_handler = stop, .sa_flags = SA_RESETHAND | SA_RESTART};
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
    progress run = {.rep = report_new(as_json), .origin = describe_origin()};
    for (const cJSON *cases = jobs->child; cases; cases = cases->next)
        run.total += cJSON_GetArraySize(cases);
    for (const cJSON *cases = jobs->child; cases; cases = cases->next)
        run_job(&run, (choices++)->device, cases);
    cJSON_Delete(run.origin);
    const exit_status status = report_finish(run.rep);
    return run.device_failed || stopping ? EXIT_UNUSABLE : status;
}

static suite *load_suite(const setup *here, const char *name, kb_error *err)
{
    if (strchr(name, '/') || strcasestr(name, ".json"))
        return suite_read(name, here->cat, err);
    return suite_folder_find(here->suites, name, here->cat, err);
}

static device_choice *choose_devices(const setup *here, const cli_args *args, size_t *count,
                                     kb_error *err)
{
    cJSON *wanted = cJSON_CreateArray();
    for (size_t i = 0; cli_value_at(args, "device", i); i++)
        json_append_string(wanted, cli_value_at(args, "device", i));
    device_choice *choices =
        device_select(here->devices, wanted->child ? wanted : NULL, count, err);
    if (choices && !wanted->child && !device_is_gpu(choices[0].device))
        fprintf(stderr, "%s This run measures the CPU.\n", here->devices->no_gpu_reason);
    cJSON_Delete(wanted);
    return choices;
}

static exit_status run_suite(const cli_args *args)
{
    kb_error err;
    setup here;
    size_t count = 0;
    suite *s = setup_open(&here, args, &err) ? load_suite(&here, cli_operand(args, 0), &err) : NULL;
    if (s)
        setup_note_unknown_devices(&here, s);
    device_choice *choices = s ? choose_devices(&here, args, &count, &err) : NULL;
    cJSON *jobs = choices ? plan_jobs(s, choices, count, cli_value(args, "filter"), &err) : NULL;
    const exit_status status =
        jobs ? run_jobs(jobs, choices, cli_flag(args, "json")) : cli_fail(&err);
    cJSON_Delete(jobs);
    free(choices);
    suite_free(s);
    setup_close(&here);
    return status;
}

static const cli_option options[] = {
    {.name = "device",
     .value = "ID",
     .help = "An id, a model or `all`; may be repeated (default: each GPU model, else host)",
     .repeats = true},
    {.name = "filter", .value = "TEXT", .help = "Only the cases that match every word"},
    {.name = "json", .help = "Print one result to a line, not a table"},
    SETUP_OPTIONS,
    {0},
};

const cli_command run_command = {
    .name = "run",
    .operands = "SUITE",
    .summary = "Run a suite here, with no service",
    .details = "SUITE is a name, such as smoke, or the path of a file.\n"
               "In a filter, KEY=VALUE must equal a param, `operator` or `impl`; any other word\n"
               "must occur in the case's label: --filter 'tuned batch=16'",
    .options = options,
    .min_operands = 1,
    .max_operands = 1,
    .run = run_suite,
};
