#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli/comparison.h"
#include "cli/run_flags.h"
#include "client/client.h"
#include "suite/case.h"
#include "util/digest.h"

static const cli_option options[] = {
    {.name = "head", .value = "REF", .help = "the commit, tag or branch to judge"},
    RUN_FLAGS,
    {.name = "accept", .value = "REASON", .help = "let regressed and inconclusive cases pass"},
    {.name = "accept-filter", .value = "TEXT", .help = "only those that match"},
    {.name = "format", .value = "NAME", .help = "table (default), markdown, csv or json"},
    {.name = "all", .help = "list unchanged cases however many there are"},
    {.name = "markdown", .value = "FILE", .help = "also write the report as Markdown"},
    {.name = "junit", .value = "FILE", .help = "also write it as JUnit XML"},
    {.name = "step-summary",
     .value = "FILE",
     .help = "append the Markdown to this file",
     .env = "GITHUB_STEP_SUMMARY"},
    {0},
};

static const struct {
    const char *option, *mode;
} report_files[] = {{"markdown", "we"}, {"junit", "we"}, {"step-summary", "ae"}, {0}};

/* With no report it only opens the files: a bad path is refused before the GPU is taken, and an
 * earlier gate's report cannot be mistaken for this one's. */
static bool write_files(const cli_args *args, const cJSON *report, kb_error *err)
{
    for (size_t i = 0; report_files[i].option; i++) {
        const char *path = cli_value(args, report_files[i].option);
        if (!path)
            continue;
        char *text = !report ? text_dup("")
                     : text_equal(report_files[i].option, "junit")
                         ? compare_junit(report)
                         : compare_markdown(report, (markdown_options){0});
        FILE *file = fopen(path, report_files[i].mode);
        const bool written = file && fputs(text, file) >= 0;
        const bool closed = file && fclose(file) == 0;
        const int cause = errno;
        free(text);
        if (!written || !closed)
            return error_set(err, ERROR_INVALID, "cannot write %s: %s", path, strerror(cause));
    }
    return true;
}

static bool build_request(const cli_args *args, cJSON *request, kb_error *err)
{
    if (!cli_value(args, "head"))
        return error_set(err, ERROR_INVALID, "name the commit to judge, as in: --head my-branch");
    if (cli_value(args, "accept-filter") && !cli_value(args, "accept"))
        return error_set(err, ERROR_INVALID, "--accept-filter needs --accept with a reason");
    if (!cli_value(args, "base"))
        json_set_bool(request, "merge_base", true);
    return run_flags_to_request(args, cli_value(args, "head"), request, err);
}

static volatile sig_atomic_t stopping;

static void stop(int signal_number)
{
    (void)signal_number;
    stopping = true;
}

/* A gate that nobody waits for must not keep the GPU. A second signal ends the process at once. */
static void cancel_on_signals(api_client *client)
{
    const struct sigaction action = {.sa_handler = stop, .sa_flags = SA_RESETHAND | SA_RESTART};
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
    client_cancel_on(client, &stopping);
}

/* The run once it has ended. The key makes it safe to send the request again, and a client does
 * that only for a service that it has heard from. */
static cJSON *run_to_its_end(api_client *client, const cli_args *args, const cJSON *request,
                             kb_error *err)
{
    const hex_text own_key = random_uuid();
    const char *key = cli_value(args, "idempotency-key");
    cJSON *greeting = client_get(client, "runs?limit=1", err);
    cancel_on_signals(client);
    cJSON *queued =
        greeting ? client_post(client, "runs", request, key ? key : own_key.text, err) : NULL;
    cJSON *run = queued ? client_wait_for_run(client, json_integer(queued, "id", 0), err) : NULL;
    cJSON_Delete(queued);
    cJSON_Delete(greeting);
    return run;
}

static bool needs_accepting(const cJSON *report, const char *filter)
{
    const cJSON *item;
    cJSON_ArrayForEach (item, json_get(report, "items")) {
        if (json_bool(item, "acceptable", false) && case_matches(item, filter))
            return true;
    }
    return false;
}

static bool accept_slowdown(api_client *client, const cli_args *args, int64_t run, kb_error *err)
{
    cJSON *body = cJSON_CreateObject();
    json_set_string(body, "reason", cli_value(args, "accept"));
    if (cli_value(args, "accept-filter"))
        json_set_string(body, "filter", cli_value(args, "accept-filter"));
    char *path = text_format("runs/%" PRId64 "/accept", run);
    /* Accepting twice does no harm, and with a key the client tries again. */
    cJSON *reply = client_post(client, path, body, random_uuid().text, err);
    const bool ok = reply != NULL;
    cJSON_Delete(reply);
    free(path);
    cJSON_Delete(body);
    return ok;
}

static cJSON *fetch_report(api_client *client, const cli_args *args, const cJSON *run,
                           kb_error *err)
{
    const int64_t id = json_integer(run, "id", 0);
    char *path = text_format("compare?run=%" PRId64, id);
    cJSON *report = client_get(client, path, err);
    if (cli_value(args, "accept") && text_equal(json_string(run, "state"), "done") &&
        needs_accepting(report, cli_value(args, "accept-filter"))) {
        cJSON_Delete(report);
        report = accept_slowdown(client, args, id, err) ? client_get(client, path, err) : NULL;
    }
    free(path);
    return report;
}

static exit_status show(const cli_args *args, const cJSON *run, const cJSON *report,
                        const comparison_style *style)
{
    kb_error err;
    const char *state = json_string(run, "state"), *message = json_string(run, "message");
    if (message)
        fprintf(stderr, "run %" PRId64 " %s: %s\n", json_integer(run, "id", 0), state, message);
    const exit_status status = comparison_print(report, style);
    if (status != EXIT_UNUSABLE && !write_files(args, report, &err))
        return cli_fail(&err);
    return json_bool(report, "could_not_run", false) ? EXIT_UNUSABLE : status;
}

static exit_status gate(const cli_args *args)
{
    kb_error err;
    const char *format = cli_value(args, "format");
    const comparison_style style = {.format = format ? format : "table",
                                    .all = cli_flag(args, "all")};
    api_client *client = client_new(cli_value(args, "url"));
    cJSON *request = cJSON_CreateObject(), *run = NULL;
    if (comparison_check_format(style.format, &err) && build_request(args, request, &err) &&
        write_files(args, NULL, &err))
        run = run_to_its_end(client, args, request, &err);
    cJSON *report = run ? fetch_report(client, args, run, &err) : NULL;
    const exit_status status = report ? show(args, run, report, &style) : cli_fail(&err);
    cJSON_Delete(report);
    cJSON_Delete(run);
    cJSON_Delete(request);
    client_free(client);
    return status;
}

const cli_command gate_command = {
    .name = "gate",
    .operands = "[SUITE]",
    .summary = "Measure a commit against its base on a service, and fail if it is worse",
    .details =
        "Without --base, the base is where the head left the default branch. Exits with 0 for\n"
        "pass, 1 for fail, 3 for inconclusive and 2 where it could not run. The token is read\n"
        "from KBENCHD_TOKEN.",
    .options = options,
    .max_operands = 1,
    .run = gate,
};
