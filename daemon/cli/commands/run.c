#include "cli/commands/run.h"

#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/eventfd.h>

#include "base/seed.h"
#include "cli/against.h"
#include "cli/local.h"
#include "cli/profile.h"
#include "cli/rank.h"
#include "cli/report.h"
#include "cli/upload.h"
#include "exec/case_runner.h"
#include "exec/project/checkout_build.h"
#include "exec/repeat.h"
#include "exec/result.h"
#include "model/peak_memory.h"
#include "suite/case.h"
#include "util/git.h"
#include "util/mask.h"

typedef struct {
    const local_project *local;
    bool retune, ranks;
    rank *ranking; /* of the present job, with --rank */
    report *rep;   /* NULL with --against */
    result_list results;
    cJSON *origin;     /* the fields that every result of the run shares */
    run_upload upload; /* its `run` is NULL without --upload */
    strmap owners; /* for each series of the present job, its benchmark's place in `benchmarks` */
    strv benchmarks;
    int done, total;
    bool device_failed;
} progress;

static case_runner *_Atomic active;
static volatile sig_atomic_t stopping;
static int stop_fd = -1; /* polls readable once `stopping` is set */

static void stop(int signal_number)
{
    (void)signal_number;
    stopping = true;
    eventfd_write(stop_fd, 1);
    case_runner *cr = active;
    if (cr)
        case_runner_interrupt(cr);
}

static child_watch watch_for_signals(void)
{
    stop_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    cli_on_stop_signals(stop);
    return (child_watch){.interrupt_fd = stop_fd, .log = local_print_line};
}

void run_interrupt_on_signal(case_runner *cr)
{
    active = cr;
    if (cr && stopping)
        case_runner_interrupt(cr);
}

static void record(progress *run, const cJSON *definition, const cJSON *outcome, bool announce)
{
    char *label = case_label(outcome), *summary = result_summary(outcome);
    if (announce)
        fprintf(stderr, "[%d/%d] %s: %s\n", run->done, run->total, label, summary);
    cJSON *result = json_copy(run->origin);
    json_merge(result, outcome);
    if (run->upload.run)
        upload_add_to_job(&run->upload, outcome);
    if (run->ranking) {
        rank_add(run->ranking, definition, result);
    } else if (run->rep) {
        report_add(run->rep, result);
        cJSON_Delete(result);
    } else {
        cJSON *memory = peak_memory_split(result);
        result_list_add(&run->results, result);
        if (memory)
            result_list_add(&run->results, memory);
    }
    free(label);
    free(summary);
}

static result_reason note_failure(progress *run, result_reason reason, const kb_error *err)
{
    cli_fail(err);
    run->device_failed = true;
    return reason;
}

static void set_owner(progress *run, series_key key, const char *benchmark)
{
    strmap_put(&run->owners, result_series_in_job(key), run->benchmarks.count);
    strv_add(&run->benchmarks, benchmark);
}

static void note_operators(progress *run, const cJSON *cases, const device_info *dev)
{
    for (const cJSON *definition = cases->child; definition; definition = definition->next) {
        if (case_read(definition).script_name)
            continue;
        const timing_name timing = case_timing(definition, dev->kind);
        series_key key = series_key_read(definition);
        key.timing = timing.text;
        set_owner(run, key, key.operator_name);
    }
}

/* As on a service, a script's row is dropped if another benchmark has the same series, and the
 * script gets an error. */
static void refuse_clashes(progress *run, const bench_case *script, const device_info *dev,
                           cJSON *rows)
{
    kb_error clash = {0};
    for (cJSON *row = rows->child, *next; row; row = next) {
        next = row->next;
        const series_key key = series_key_read(row);
        const size_t owner = strmap_take(&run->owners, result_series_in_job(key));
        if (owner == STRMAP_NONE) {
            set_owner(run, key, script->script_name);
        } else if (!text_equal(run->benchmarks.items[owner], script->script_name)) {
            result_refuse_clash(row, run->benchmarks.items[owner], &clash);
            cJSON_Delete(cJSON_DetachItemViaPointer(rows, row));
        }
    }
    if (clash.kind && !text_equal(result_read_last(rows).key.timing, CASE_SCRIPT_TIMING))
        json_append(rows, result_unmeasured(script, dev, REASON_EXCEPTION, clash.message));
}

/* Once the device has failed, every remaining case gets the reason `failure`, which is returned. */
static result_reason run_cases(progress *run, case_runner *cr, const cJSON *cases, bool announce,
                               result_reason failure, kb_error *err)
{
    const device_info *dev = case_runner_device(cr);
    for (const cJSON *definition = cases->child; definition; definition = definition->next) {
        run->done += announce;
        /* Nobody is reading any more, as after `| head`. */
        if (ferror(stdout))
            stopping = true;
        if (stopping)
            case_runner_interrupt(cr);
        const bench_case wanted = case_read(definition);
        cJSON *results = NULL;
        const executor_status status =
            failure ? EXECUTOR_NO_DEVICE : case_runner_run_alone(cr, &wanted, &results, err);
        if (failure) {
            results = cJSON_CreateArray();
            json_append(results, result_unmeasured(&wanted, dev, failure, err->message));
        } else if (status == EXECUTOR_NO_DEVICE) {
            failure = note_failure(run, result_read_last(results).outcome.reason, err);
        }
        if (wanted.script_name)
            refuse_clashes(run, &wanted, dev, results);
        const bool shared = device_ask_in_use(dev, executor_runners_alive(case_runner_executor(cr)),
                                              case_runner_watch(cr));
        for (cJSON *result = results->child; result; result = result->next) {
            if (shared) {
                result_add_flag(result, "shared_gpu", "another process is using this GPU");
                /* The leak check uses the whole GPU's free memory, which the other process changes
                 * too. */
                result_remove_flag(result, "leak");
            }
            /* An import needs it to find the series of a case that was renamed or gained a param.
             */
            if (!wanted.script_name)
                json_set(result, "identity", json_copy(wanted.identity));
            cJSON_DeleteItemFromObjectCaseSensitive(result, "call");
            record(run, definition, result, announce && status == EXECUTOR_DONE);
        }
        cJSON_Delete(results);
    }
    return failure;
}

static void run_rounds(progress *run, case_runner *cr, const cJSON *cases, result_reason failure,
                       kb_error *err)
{
    run->ranking = rank_new(cases);
    failure = run_cases(run, cr, rank_next_round(run->ranking), true, failure, err);
    while (!failure && !stopping && (cases = rank_next_round(run->ranking))) {
        executor_release(case_runner_executor(cr));
        failure = run_cases(run, cr, cases, false, failure, err);
    }
    rank_finish(run->ranking, run->rep);
}

static void run_job(progress *run, const device_info *dev, const cJSON *cases)
{
    case_runner *cr = case_runner_new(dev, local_print_line, NULL);
    active = cr;
    kb_error err;
    result_reason failure = REASON_NONE;
    if (run->upload.run)
        upload_begin_job(&run->upload, dev);
    if (!case_runner_use(cr, run->local->co, run->local->cache_root, run->retune, &err))
        failure = note_failure(run, REASON_MACHINE, &err);
    note_operators(run, cases, dev);
    if (run->ranks && cases->child)
        run_rounds(run, cr, cases, failure, &err);
    else
        failure = run_cases(run, cr, cases, true, failure, &err);
    if (run->upload.run)
        upload_end_job(&run->upload,
                       stopping  ? STATE_CANCELLED
                       : failure ? STATE_FAILED
                                 : STATE_DONE,
                       failure ? err.message : NULL);
    strmap_free(&run->owners);
    strv_free(&run->benchmarks);
    active = NULL;
    case_runner_free(cr);
    remote_release(dev->remote);
}

/* The options that a result's repeat command needs to find the same code. */
static strv repeated_options(const cli_args *args)
{
    strv words = {0};
    for (const char *const *name = STRV("suites", "python"); *name; name++) {
        if (cli_value(args, *name)) {
            strv_addf(&words, "--%s", *name);
            strv_add(&words, cli_value(args, *name));
        }
    }
    return words;
}

static strv script_args(const cli_args *args)
{
    strv words = {0};
    for (size_t i = 1; cli_operand(args, i); i++)
        strv_add(&words, cli_operand(args, i));
    return words;
}

/* An array with the cases of each choice, so that a fault in any is found before one runs. */
static cJSON *plan_jobs(const setup *here, const local_project *local, const suite *s,
                        const device_choice *choices, size_t count, const cli_args *args,
                        kb_error *err)
{
    const char *filter = cli_value(args, "filter");
    int64_t seed;
    if (!seed_parse(cli_value(args, "seed"), &seed, err))
        return NULL;
    cJSON *jobs = cJSON_CreateArray();
    for (size_t i = 0; i < count; i++) {
        const suite_target target = setup_target(choices[i].device);
        cJSON *cases = suite_expand(s, &target, filter, err);
        if (!cases) {
            cJSON_Delete(jobs);
            return NULL;
        }
        for (cJSON *item = cases->child; item && cli_flag(args, "counters"); item = item->next)
            json_set_bool(item, "counters", true);
        strv repeated = repeated_options(args), passed_on = script_args(args);
        const repeat_origin origin = {.suite = cli_operand(args, 0),
                                      .options = repeated.items,
                                      .script_args = passed_on.items,
                                      .cfg = here->cfg,
                                      .project = local->name,
                                      .seed = seed};
        repeat_add_commands(cases, &origin, choices[i].device);
        strv_free(&repeated);
        strv_free(&passed_on);
        const int case_count = cJSON_GetArraySize(json_append(jobs, cases));
        fprintf(stderr, "%s: %d case%s%s on %s (%s)\n", suite_name(s), case_count,
                case_count == 1 ? "" : "s", filter ? " matching the filter" : "", target.model,
                target.id);
        if (filter && case_count == 0)
            fputs("A filter's KEY=VALUE must equal a param, `operator` or `impl`, and any other "
                  "word must occur in a case's label. Run without --filter to see the labels.\n",
                  stderr);
    }
    return jobs;
}

static exit_status run_jobs(const local_project *local, const suite *s, const cJSON *jobs,
                            const device_choice *choices, const cli_args *args)
{
    if (cli_flag(args, "profile") || cli_value(args, "profiler"))
        return profile_case(local, jobs, choices, cli_value(args, "profiler"));
    /* Fetched first, so that nobody waits for a run that has nothing to compare with. */
    const char *against = cli_value(args, "against");
    const bool as_json = cli_flag(args, "json");
    service_results base = {0};
    kb_error err;
    if (against &&
        !against_fetch(&base, cli_value(args, "url"), local->name, suite_name(s), against, &err)) {
        against_free(&base);
        return cli_fail(&err);
    }
    progress run = {.local = local,
                    .retune = cli_flag(args, "retune"),
                    .ranks = cli_flag(args, "rank"),
                    .rep = against ? NULL : report_new(as_json),
                    .origin =
                        local_describe_origin(local, suite_name(s), cli_value(args, "filter"))};
    if (cli_value(args, "branch"))
        json_set_string(run.origin, "branch", cli_value(args, "branch"));
    if (cli_flag(args, "upload"))
        upload_begin(&run.upload, run.origin, local->co, cli_value(args, "branch") != NULL);
    bool takes_over = false;
    for (const cJSON *cases = jobs->child; cases; cases = cases->next) {
        run.total += cJSON_GetArraySize(cases);
        takes_over |= cases_take_over_timers(cases);
    }
    if (takes_over)
        fprintf(stderr, "%s\n", CASE_TAKEOVER_NOTICE);
    for (const cJSON *cases = jobs->child; cases; cases = cases->next)
        run_job(&run, (choices++)->device, cases);
    exit_status status =
        against ? against_report(&base, run.results, cli_value(args, "filter"), as_json)
                : report_finish(run.rep);
    if (run.upload.results > 0)
        status = upload_send(&run.upload, cli_value(args, "url"), status);
    upload_free(&run.upload);
    against_free(&base);
    result_list_free(&run.results);
    cJSON_Delete(run.origin);
    return run.device_failed || stopping ? EXIT_UNUSABLE : status;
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

static exit_status run_loaded(const setup *here, const local_project *local, const suite *s,
                              const cli_args *args, run_jobs_fn *then)
{
    kb_error err;
    size_t count = 0;
    setup_note_unknown_devices(here, s);
    device_choice *choices = choose_devices(here, args, &count, &err);
    cJSON *jobs = choices ? plan_jobs(here, local, s, choices, count, args, &err) : NULL;
    const exit_status status = jobs ? then(local, s, jobs, choices, args) : cli_fail(&err);
    cJSON_Delete(jobs);
    free(choices);
    return status;
}

static bool check_options(const cli_args *args, kb_error *err)
{
    if (cli_operand(args, 1) && !local_is_script(cli_operand(args, 0)))
        return error_set(err, ERROR_INVALID, "unexpected argument \"%s\": only a script takes any",
                         cli_operand(args, 1));
    const bool profiling = cli_flag(args, "profile") || cli_value(args, "profiler");
    for (const char *const *name = STRV("json", "retune", "rank", "against", "upload");
         profiling && *name; name++) {
        if (cli_flag(args, *name))
            return error_set(err, ERROR_INVALID, "--%s does not go with profiling", *name);
    }
    for (const char *const *name = STRV("against", "upload", "counters"); *name; name++) {
        if (cli_flag(args, "rank") && cli_flag(args, *name))
            return error_set(err, ERROR_INVALID, "--%s does not go with --rank", *name);
    }
    if (cli_flag(args, "counters") && !cli_flag(args, "json") && !cli_flag(args, "upload"))
        return error_set(err, ERROR_INVALID, "--counters goes only with --json or --upload");
    if (cli_value(args, "branch") && !git_is_plain_ref(cli_value(args, "branch")))
        return error_set(err, ERROR_INVALID, "--branch must be the name of a branch");
    return !cli_is_typed(args, "url") || cli_flag(args, "against") || cli_flag(args, "upload") ||
           error_set(err, ERROR_INVALID, "--url goes only with --against or --upload");
}

exit_status run_plan_then(const cli_args *args, run_jobs_fn *then)
{
    kb_error err;
    setup here;
    local_project local = {0};
    const char *name = cli_operand(args, 0);
    const child_watch watch = watch_for_signals();
    const bool ready = setup_open(&here, args, &err) &&
                       local_open(&local, &here, local_is_path(name) ? name : NULL, args, &err) &&
                       (cli_flag(args, "no-build") || checkout_build(local.co, &watch, &err)) &&
                       local_describe(&local, &here, &err);
    strv passed_on = script_args(args);
    suite *s = !ready                  ? NULL
               : local_is_script(name) ? local_load_script(&local, name, passed_on.items, &err)
                                       : local_load_suite(&local, name, &err);
    strv_free(&passed_on);
    const exit_status status = s ? run_loaded(&here, &local, s, args, then) : cli_fail(&err);
    suite_free(s);
    local_close(&local);
    setup_close(&here);
    return status;
}

static exit_status run_suite(const cli_args *args)
{
    kb_error err;
    if (cli_flag(args, "upload"))
        mask_add_environment();
    return check_options(args, &err) ? run_plan_then(args, run_jobs) : cli_fail(&err);
}

static const cli_option options[] = {
    RUN_CASE_OPTIONS,
    {.name = "seed",
     .value = "N",
     .help = "use the same random inputs as the result with this seed"},
    {.name = "json", .help = "print each result as a line of JSON, not a table"},
    {.name = "rank", .help = "rank the impls of each shape by measuring them in turns"},
    {.name = "against",
     .value = "REF",
     .help = "compare with a service's results for this branch or commit"},
    {.name = "upload", .help = "send the run to a service, with the token in KBENCHD_TOKEN"},
    {.name = "url",
     .value = "URL",
     .help = "the service for --against or --upload (default http://127.0.0.1:8470)",
     .env = "KBENCHD_URL"},
    {.name = "project", .value = "NAME", .help = "the project's name, in place of kbench.json's"},
    {.name = "branch", .value = "NAME", .help = "the branch that the results belong to"},
    RUN_BUILD_OPTIONS,
    {.name = "counters", .help = "add each case's hardware counters and SASS to --json"},
    {.name = "profile", .help = "launch one case once under Nsight Compute, and time nothing"},
    {.name = "profiler", .value = "COMMAND", .help = "like --profile, under this profiler command"},
    SETUP_OPTIONS,
    {0},
};

const cli_command run_command = {
    .name = "run",
    .operands = "SUITE | SCRIPT.py [-- ARGS]",
    .summary = "Run a suite or a benchmark script here, with no service",
    .details = "SUITE is a name, such as smoke, or the path of a file. In a project's folder\n"
               "it is one of the project's, which is built first.\n"
               "A Python script runs unedited, and each call of its timing helper is a case.\n"
               "In a filter, KEY=VALUE must equal a param, `operator` or `impl`; any other word\n"
               "must occur in the case's label: --filter 'tuned batch=16'",
    .options = options,
    .min_operands = 1,
    .max_operands = SIZE_MAX,
    .run = run_suite,
};
