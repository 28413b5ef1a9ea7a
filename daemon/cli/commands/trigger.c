#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "cli/command.h"
#include "cli/report.h"
#include "cli/run_flags.h"
#include "client/client.h"

static const cli_option options[] = {
    RUN_FLAGS,
    {.name = "commit", .value = "REF", .help = "a project's commit, tag or branch to measure"},
    {.name = "wait", .help = "wait for the run to end and print its results"},
    {.name = "json", .help = "with --wait, print the results as JSON Lines"},
    {0},
};

static void add_to_report(void *rep, const cJSON *result)
{
    report_add(rep, result);
}

static exit_status report_run(api_client *client, const cJSON *run, bool as_json)
{
    kb_error err;
    const int64_t id = json_integer(run, "id", 0);
    char *path = text_format("results?run=%" PRId64, id);
    report *rep = report_new(as_json);
    const bool complete = client_each(client, path, add_to_report, rep, &err);
    const exit_status status = report_finish(rep);
    free(path);
    if (!complete)
        return cli_fail(&err);
    const char *state = json_string(run, "state"), *message = json_string(run, "message");
    if (text_equal(state, "failed")) {
        error_set(&err, ERROR_INVALID, "run %" PRId64 " failed: %s", id, message ? message : "");
        return cli_fail(&err);
    }
    return text_equal(state, "cancelled") && status == EXIT_FINE ? EXIT_INCONCLUSIVE : status;
}

static exit_status follow(api_client *client, const cJSON *queued, const cli_args *args)
{
    if (!cli_flag(args, "wait")) {
        char *line = json_print(queued);
        puts(line);
        free(line);
        return EXIT_FINE;
    }
    kb_error err;
    cJSON *run = client_wait_for_run(client, json_integer(queued, "id", 0), &err);
    const exit_status status =
        run ? report_run(client, run, cli_flag(args, "json")) : cli_fail(&err);
    cJSON_Delete(run);
    return status;
}

static exit_status trigger(const cli_args *args)
{
    kb_error err;
    api_client *client = client_new(cli_value(args, "url"));
    cJSON *request = cJSON_CreateObject(), *queued = NULL;
    if (run_flags_to_request(args, cli_value(args, "commit"), request, &err))
        queued = client_post(client, "runs", request, cli_value(args, "idempotency-key"), &err);
    const exit_status status = queued ? follow(client, queued, args) : cli_fail(&err);
    cJSON_Delete(queued);
    cJSON_Delete(request);
    client_free(client);
    return status;
}

const cli_command trigger_command = {
    .name = "trigger",
    .operands = "[SUITE]",
    .summary = "Queue a run on a service",
    .details = "Prints the run as JSON, or with --wait its results. The token is read from\n"
               "KBENCHD_TOKEN.",
    .options = options,
    .max_operands = 1,
    .run = trigger,
};
