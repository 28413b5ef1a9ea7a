#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "cli/command.h"
#include "cli/report.h"
#include "client/client.h"

static const cli_option options[] = {
    {.name = "url",
     .value = "URL",
     .help = "the service (default http://127.0.0.1:8470)",
     .env = "KBENCHD_URL"},
    {.name = "suite", .value = "NAME", .help = "the suite to run"},
    {.name = "device",
     .value = "ID",
     .help = "an id, a model or \"all\"; may be repeated",
     .repeats = true},
    {.name = "filter", .value = "TEXT", .help = "only the cases that match"},
    {.name = "project", .value = "NAME", .help = "whose kernels (default builtin)"},
    {.name = "commit", .value = "REF", .help = "a project's commit, tag or branch to measure"},
    {.name = "branch", .value = "NAME", .help = "the branch that the results belong to"},
    {.name = "base", .value = "REF", .help = "the commit to pair the run with"},
    {.name = "priority", .value = "N", .help = "-100 to 100; a higher one goes first"},
    {.name = "retune", .help = "forget what Triton and Inductor compiled and tuned"},
    {.name = "idempotency-key", .value = "KEY", .help = "the same key again gives the same run"},
    {.name = "wait", .help = "wait for the run to end and print its results"},
    {.name = "json", .help = "with --wait, print the results as JSON Lines"},
    {0},
};

static bool build_request(const cli_args *args, cJSON *request, kb_error *err)
{
    static const char *const text_fields[] = {"filter", "project", "commit", "branch", "base"};
    const char *flag = cli_value(args, "suite"), *operand = cli_operand(args, 0);
    if (!flag == !operand)
        return error_set(err, ERROR_INVALID,
                         "name one suite, as in: kbenchd trigger --suite smoke");
    json_set_string(request, "suite", flag ? flag : operand);
    for (size_t i = 0; i < COUNT_OF(text_fields); i++) {
        if (cli_value(args, text_fields[i]))
            json_set_string(request, text_fields[i], cli_value(args, text_fields[i]));
    }
    if (cli_value_at(args, "device", 1)) {
        for (size_t i = 0; cli_value_at(args, "device", i); i++)
            json_append_string(json_array_at(request, "device"), cli_value_at(args, "device", i));
    } else if (cli_value(args, "device")) {
        json_set_string(request, "device", cli_value(args, "device"));
    }
    if (cli_flag(args, "retune"))
        json_set_bool(request, "retune", true);
    const char *priority = cli_value(args, "priority");
    if (priority && !json_is_integer(json_set(request, "priority", json_parse(priority))))
        return error_set(err, ERROR_INVALID, "--priority must be a whole number, got \"%s\"",
                         priority);
    return true;
}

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
    if (build_request(args, request, &err))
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
