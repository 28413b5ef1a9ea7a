#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "cli/command.h"
#include "cli/run_flags.h"
#include "client/client.h"
#include "model/run.h"

static const cli_option options[] = {
    RUN_WORK_FLAGS,
    {.name = "last", .value = "N", .help = "the default branch's last N commits"},
    {.name = "tags", .value = "GLOB", .help = "the commits whose tags match, such as 'v*'"},
    {.name = "wait", .help = "wait for the runs, and print how each ended"},
    {.name = "cancel", .help = "cancel what is left of the suite's backfills"},
    {0},
};

static void print_commit(const cJSON *item)
{
    const cJSON *tag, *tags = json_get(item, "tags");
    const char *commit = json_string(item, "commit");
    printf("%.12s", commit ? commit : "");
    cJSON_ArrayForEach (tag, tags)
        printf(" %s", cJSON_IsString(tag) ? tag->valuestring : "");
}

static exit_status print_outcome(const cJSON *run)
{
    const cJSON *counts = json_get(run, "counts");
    const int64_t measured = json_integer(counts, "measured", 0),
                  errors = json_integer(counts, "error", 0),
                  wrong = json_integer(counts, "failed_verdicts", 0);
    const char *message = json_string(run, "message");
    const run_state state = run_state_parse(json_string(run, "state"));
    if (state != STATE_DONE) {
        printf("%s%s%s\n", state == STATE_FAILED ? "failed" : "cancelled", message ? ": " : "",
               message ? message : "");
        return state == STATE_FAILED ? EXIT_UNUSABLE : EXIT_INCONCLUSIVE;
    }
    printf("%" PRId64 " measured, %" PRId64 " wrong, %" PRId64 " errors, %" PRId64 " skipped\n",
           measured, wrong, errors, json_integer(counts, "skipped", 0));
    return errors || wrong ? EXIT_FAILED : measured ? EXIT_FINE : EXIT_INCONCLUSIVE;
}

static exit_status worse_of(exit_status a, exit_status b)
{
    static const int severity[] = {
        [EXIT_FINE] = 0, [EXIT_INCONCLUSIVE] = 1, [EXIT_FAILED] = 2, [EXIT_UNUSABLE] = 3};
    return severity[a] >= severity[b] ? a : b;
}

static exit_status report(api_client *client, const cJSON *commits, bool waits)
{
    exit_status status = EXIT_FINE;
    const cJSON *item, *number;
    cJSON_ArrayForEach (item, commits) {
        const cJSON *runs = json_get(item, "runs");
        cJSON_ArrayForEach (number, runs) {
            kb_error err;
            const int64_t id = (int64_t)number->valuedouble;
            cJSON *run = waits ? client_wait_for_run(client, id, &err) : NULL;
            if (waits && !run)
                return cli_fail(&err);
            print_commit(item);
            printf(": run %" PRId64 ", ", id);
            if (run)
                status = worse_of(status, print_outcome(run));
            else
                puts(json_bool(item, "queued", false) ? "queued" : "measured or queued already");
            fflush(stdout);
            cJSON_Delete(run);
        }
    }
    return status;
}

static exit_status queue(api_client *client, cJSON *request, const cli_args *args)
{
    kb_error err;
    const char *last = cli_value(args, "last"), *tags = cli_value(args, "tags");
    cJSON *reply = NULL;
    if (tags)
        json_set_string(request, "tags", tags);
    if (!last == !tags)
        error_set(&err, ERROR_INVALID, "give either --last N or --tags GLOB");
    else if (last && !json_is_integer(json_set(request, "last", json_parse(last))))
        error_set(&err, ERROR_INVALID, "--last must be a whole number, got \"%s\"", last);
    else
        reply = client_post(client, "backfills", request, NULL, &err);
    const exit_status status =
        reply ? report(client, json_get(reply, "commits"), cli_flag(args, "wait")) : cli_fail(&err);
    cJSON_Delete(reply);
    return status;
}

static void keep_backfill_id(void *ids, const cJSON *run)
{
    if (text_equal(json_string(run, "source"), BACKFILL_SOURCE))
        json_append(ids, cJSON_CreateNumber(json_number(run, "id", 0)));
}

static bool cancel_in_state(api_client *client, const char *query, const char *state, int *count,
                            kb_error *err)
{
    char *list = text_format("runs?%s&state=%s", query, state);
    cJSON *ids = cJSON_CreateArray(), *no_fields = cJSON_CreateObject();
    bool ok = client_each(client, list, keep_backfill_id, ids, err);
    for (const cJSON *id = ids->child; ok && id; id = id->next) {
        char *path = text_format("runs/%.0f/cancel", id->valuedouble);
        cJSON *run = client_post(client, path, no_fields, NULL, err);
        *count += run != NULL;
        ok = run || err->kind == ERROR_CONFLICT; /* it has just ended */
        cJSON_Delete(run);
        free(path);
    }
    cJSON_Delete(no_fields);
    cJSON_Delete(ids);
    free(list);
    return ok;
}

static exit_status cancel(api_client *client, cJSON *request, const cli_args *args)
{
    kb_error err;
    if (cli_value(args, "last") || cli_value(args, "tags") || cli_value(args, "device") ||
        cli_value(args, "filter") || cli_flag(args, "wait")) {
        error_set(&err, ERROR_INVALID, "--cancel goes only with --project and --suite");
        return cli_fail(&err);
    }
    const char *name = json_string(request, "project");
    char *suite = transfer_escape(json_string(request, "suite")),
         *project = transfer_escape(name ? name : ""),
         *query = text_format("suite=%s%s%s", suite, name ? "&project=" : "", project);
    int count = 0;
    const bool ok = cancel_in_state(client, query, "queued", &count, &err) &&
                    cancel_in_state(client, query, "running", &count, &err);
    if (ok)
        printf("runs cancelled: %d\n", count);
    free(query);
    free(project);
    free(suite);
    return ok ? EXIT_FINE : cli_fail(&err);
}

static exit_status backfill(const cli_args *args)
{
    kb_error err;
    api_client *client = client_new(cli_value(args, "url"));
    cJSON *request = cJSON_CreateObject();
    const exit_status status =
        run_flags_to_work(args, request, &err)
            ? (cli_flag(args, "cancel") ? cancel : queue)(client, request, args)
            : cli_fail(&err);
    cJSON_Delete(request);
    client_free(client);
    return status;
}

const cli_command backfill_command = {
    .name = "backfill",
    .operands = "[SUITE]",
    .summary = "Measure a project's earlier commits or tags when its devices are idle",
    .details = "The newest commit goes first, and those that are measured already are left out.\n"
               "The token is read from KBENCHD_TOKEN.",
    .options = options,
    .max_operands = 1,
    .run = backfill,
};
