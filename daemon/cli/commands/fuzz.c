#include <stdio.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "cli/commands/run.h"
#include "cli/table.h"
#include "exec/result.h"
#include "fuzz/search.h"
#include "suite/case.h"
#include "util/quantity.h"

#define DEFAULT_TIME "60s"
#define MAX_TIME_MS (7 * 86400 * 1000)

static const table_column columns[] = {
    {"operator", false}, {"impl", false},  {"device", false}, {"passed", true},
    {"past 2^31", true}, {"unfair", true}, {"skipped", true}, {"outcome", false},
};

typedef struct {
    const device_info *dev;
    bool as_json;
    text_table summary;
    int faults, searched, unreached;
} printer;

static const char *fault_name(const probe *fault)
{
    const char *verdict = json_string(fault->detail, "verdict");
    return verdict ? verdict : json_string(fault->detail, "reason");
}

static void print_fault(const printer *out, const fuzz_report *report)
{
    cJSON *row = fuzz_input_row(&report->input, report->op, out->dev->kind);
    char *label = case_label(report->fault.detail), *row_text = json_print(row);
    printf("%s\n  %s: %s\n", label, fault_name(&report->fault),
           report->fault.message ? report->fault.message : "");
    if (!report->fault.plain_math_passed)
        puts("  No fp32 reference confirmed that a correct kernel can pass this input.");
    if (report->needs_seed)
        printf("  It fails only for some random inputs. With `--seed %u`, this entry of a suite's "
               "\"benchmarks\" repeats it:\n",
               report->input.seed);
    else
        puts("  To keep it as a case, add this to a suite's \"benchmarks\":");
    printf("    %s,\n\n", row_text);
    free(row_text);
    free(label);
    cJSON_Delete(row);
}

static void print_json(const printer *out, const fuzz_report *report)
{
    cJSON *line = cJSON_CreateObject();
    json_set_string(line, "operator", report->operator_name);
    json_set_string(line, "impl", report->impl);
    json_set_string(line, "device", out->dev->model);
    json_set_integer(line, "passed", report->passed);
    json_set_integer(line, "passed_large", report->passed_large);
    json_set_integer(line, "unfair", report->unfair);
    json_set_integer(line, "skipped", report->skipped);
    if (report->unsupported)
        json_set_string(line, "unsupported", report->unsupported);
    if (report->has_fault) {
        cJSON *fault = json_object_at(line, "fault");
        json_copy_fields(fault, report->fault.detail,
                         STRV("params", "verdict", "reason", "message", "accuracy"));
        json_set_integer(fault, "seed", report->input.seed);
        json_set_bool(fault, "needs_seed", report->needs_seed);
        json_set_bool(fault, "plain_math_passed", report->fault.plain_math_passed);
        json_set(fault, "row", fuzz_input_row(&report->input, report->op, out->dev->kind));
    }
    char *text = json_print(line);
    puts(text);
    free(text);
    cJSON_Delete(line);
}

static void add_count(text_table *table, int64_t count, bool even_if_none)
{
    char text[32];
    snprintf(text, sizeof text, "%lld", (long long)count);
    table_add(table, count || even_if_none ? text : NULL);
}

static void add_to_summary(printer *out, const fuzz_report *report)
{
    text_table *table = &out->summary;
    table_add(table, report->operator_name);
    table_add(table, report->impl);
    table_add(table, out->dev->id);
    add_count(table, report->passed, true);
    add_count(table, report->passed_large, false);
    add_count(table, report->unfair, true);
    add_count(table, report->skipped, true);
    table_add(table, report->has_fault     ? fault_name(&report->fault)
                     : report->unsupported ? report->unsupported
                     : report->passed      ? "nothing found"
                                           : "no input could be checked");
}

static void take_report(void *context, const fuzz_report *report)
{
    printer *out = context;
    out->faults += report->has_fault;
    out->searched += report->passed > 0;
    out->unreached += report->passed == 0 && !report->unsupported;
    if (out->as_json)
        print_json(out, report);
    else
        add_to_summary(out, report);
    if (!out->as_json && report->has_fault)
        print_fault(out, report);
    fflush(stdout);
}

/* Returns whether the search ran its course. */
static bool fuzz_job(const local_project *local, const cJSON *cases, const cli_args *args,
                     int64_t time_ms, printer *out)
{
    const fuzz_options options = {time_ms * 1000000, (uint32_t)case_read(cases->child).seed,
                                  take_report, out};
    for (const cJSON *definition = cases->child; definition; definition = definition->next) {
        if (case_is_script(definition))
            fprintf(stderr, "%s is a script, which generates its own inputs: it is left out\n",
                    case_read(definition).script_name);
    }
    fprintf(stderr, "searching on %s with --seed %u\n", out->dev->id, options.seed);
    prober on = {.runner = case_runner_new(out->dev, local_print_line, NULL)};
    run_interrupt_on_signal(on.runner);
    if (case_runner_use(on.runner, local->co, local->cache_root, cli_flag(args, "retune"), &on.err))
        fuzz_search(&on, local->cat, cases, &options);
    else
        on.status = EXECUTOR_NO_DEVICE;
    if (on.status == EXECUTOR_NO_DEVICE)
        cli_fail(&on.err);
    run_interrupt_on_signal(NULL);
    case_runner_free(on.runner);
    remote_release(out->dev->remote);
    return on.status == EXECUTOR_DONE;
}

static bool read_time(const cli_args *args, int64_t *ms, kb_error *err)
{
    const char *text = cli_value(args, "time") ? cli_value(args, "time") : DEFAULT_TIME;
    return (quantity_parse_duration(text, ms, err) &&
            ((*ms > 0 && *ms <= MAX_TIME_MS) ||
             error_set(err, ERROR_INVALID, "must be above zero and at most 7 days"))) ||
           error_prefix(err, "--time");
}

static exit_status fuzz_jobs(const local_project *local, const suite *s, const cJSON *jobs,
                             const device_choice *choices, const cli_args *args)
{
    (void)s;
    int64_t time_ms;
    read_time(args, &time_ms, &(kb_error){0});
    printer out = {.as_json = cli_flag(args, "json"),
                   .summary = {.columns = columns, .column_count = COUNT_OF(columns)}};
    bool complete = true;
    for (const cJSON *cases = jobs->child; cases; cases = cases->next) {
        out.dev = (choices++)->device;
        if (cases->child)
            complete &= fuzz_job(local, cases, args, time_ms, &out);
    }
    if (out.summary.count > 0)
        table_print(&out.summary);
    if (out.faults > 0)
        return EXIT_FAILED;
    if (!complete)
        return EXIT_UNUSABLE;
    if (out.searched == 0)
        fputs("No input could be checked.\n", stderr);
    return out.searched == 0 || out.unreached > 0 ? EXIT_INCONCLUSIVE : EXIT_FINE;
}

static exit_status fuzz_suite(const cli_args *args)
{
    kb_error err;
    return read_time(args, &(int64_t){0}, &err) ? run_plan_then(args, fuzz_jobs) : cli_fail(&err);
}

static const cli_option options[] = {
    RUN_CASE_OPTIONS,
    {.name = "time",
     .value = "DURATION",
     .help = "how long to search on each device (default: " DEFAULT_TIME ")"},
    {.name = "seed", .value = "N", .help = "repeat the search that printed this seed"},
    {.name = "json", .help = "print a line of JSON for each impl"},
    RUN_BUILD_OPTIONS,
    SETUP_OPTIONS,
    {0},
};

const cli_command fuzz_command = {
    .name = "fuzz",
    .operands = "SUITE",
    .summary = "Search for shapes and values that break a suite's kernels",
    .details =
        "It tries odd sizes and extreme values near the suite's own cases, shrinks what\n"
        "fails, and prints a suite entry that repeats it. It exits with 1 if it finds a fault.\n"
        "SUITE and the filter are as for `run`.",
    .options = options,
    .min_operands = 1,
    .max_operands = 1,
    .run = fuzz_suite,
};
