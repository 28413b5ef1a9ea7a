#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli/comparison.h"
#include "cli/local_service.h"
#include "cli/run_flags.h"
#include "client/client.h"
#include "suite/case.h"
#include "util/digest.h"
#include "util/mask.h"

static const cli_option options[] = {
    {.name = "head", .value = "REF", .help = "the commit, tag or branch to judge"},
    {.name = "local", .help = "judge the working tree on this machine, with no service"},
    {.name = "patch", .help = "judge the working tree on the service, which gets it as a diff"},
    {.name = "config", .value = "FILE", .help = "with --local: a configuration, for its devices"},
    {.name = "python", .value = "PATH", .help = "with --local: the interpreter"},
    {.name = "upload", .help = "with --local: send the run to the service at --url"},
    RUN_FLAGS,
    {.name = "accept", .value = "REASON", .help = "let regressed and inconclusive cases pass"},
    {.name = "accept-filter", .value = "TEXT", .help = "accept only the cases that match"},
    {.name = "format", .value = "NAME", .help = "table (default), markdown, csv or json"},
    {.name = "all", .help = "list every unchanged case"},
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

static bool check_options(const cli_args *args, kb_error *err)
{
    const bool is_local = cli_flag(args, "local");
    if (is_local + cli_flag(args, "patch") + cli_flag(args, "head") != 1)
        return error_set(err, ERROR_INVALID,
                         "give one of --head REF, which names the commit to judge, and --local "
                         "or --patch, which judge the working tree");
    for (const char *const *name = STRV("accept", "branch", "priority", "retune"); *name; name++) {
        if (cli_flag(args, "patch") && cli_flag(args, *name))
            return error_set(err, ERROR_INVALID, "--%s does not go with --patch", *name);
    }
    for (const char *const *name = STRV("config", "python", "upload"); !is_local && *name; name++) {
        if (cli_value(args, *name))
            return error_set(err, ERROR_INVALID, "--%s goes only with --local", *name);
    }
    if (is_local && cli_is_typed(args, "url") && !cli_flag(args, "upload"))
        return error_set(err, ERROR_INVALID, "with --local, --url goes only with --upload");
    if (is_local && cli_value(args, "idempotency-key"))
        return error_set(err, ERROR_INVALID, "--idempotency-key does not go with --local");
    if (cli_value(args, "accept-filter") && !cli_value(args, "accept"))
        return error_set(err, ERROR_INVALID, "--accept-filter needs --accept with a reason");
    return true;
}

static volatile sig_atomic_t stopping;

static void stop(int signal_number)
{
    (void)signal_number;
    stopping = true;
}

/* The service that measures, and what it is asked. */
typedef struct {
    work_tree tree;
    local_service *own; /* or NULL */
    api_client *client;
    char *path, *body; /* of the POST that queues the run */
} gate_site;

static bool open_work_tree(work_tree *tree, const cli_args *args, cJSON *request, kb_error *err)
{
    cli_on_stop_signals(stop); /* From here on there is a folder to remove. */
    if (!work_tree_open(tree, args, err))
        return false;
    if (cli_value(args, "suite") || cli_operand(args, 0))
        return true;
    char *name = work_tree_default_suite(tree, err);
    const bool found = name != NULL;
    json_set_string(request, "suite", name);
    free(name);
    return found;
}

static bool start_own_service(gate_site *site, const cli_args *args, cJSON *request, kb_error *err)
{
    mask_add_environment();
    if (!(site->own = local_service_start(&site->tree, args, request, &stopping, err)))
        return false;
    site->client = local_service_client(site->own);
    client_show_log(site->client);
    return true;
}

/* Call site_close() either way. */
static bool site_open(gate_site *site, const cli_args *args, kb_error *err)
{
    const char *head = cli_value(args, "head");
    cJSON *request = cJSON_CreateObject();
    if (head && !cli_value(args, "base"))
        json_set_bool(request, "merge_base", true);
    bool ok = (head || open_work_tree(&site->tree, args, request, err)) &&
              run_flags_to_request(args, head, request, err);
    if (cli_flag(args, "local"))
        ok = ok && start_own_service(site, args, request, err);
    else
        site->client = client_new(cli_value(args, "url"));
    if (cli_flag(args, "patch")) {
        ok = ok && work_tree_make_patch(&site->tree, args, request, &site->path, &site->body, err);
    } else {
        site->path = text_dup("runs");
        site->body = json_print(request);
    }
    cJSON_Delete(request);
    return ok;
}

static void site_close(gate_site *site)
{
    free(site->path);
    free(site->body);
    client_free(site->client);
    local_service_stop(site->own);
    work_tree_close(&site->tree);
}

/* The run once it has ended. The key makes it safe to send the request again, and a client does
 * that only for a service that it has heard from. */
static cJSON *run_to_its_end(const gate_site *site, const cli_args *args, kb_error *err)
{
    api_client *client = site->client;
    const hex_text own_key = random_uuid();
    const char *key = cli_value(args, "idempotency-key");
    cJSON *greeting = client_get(client, "runs?limit=1", err);
    if (stopping) {
        cJSON_Delete(greeting);
        error_set(err, ERROR_UNAVAILABLE, "interrupted");
        return NULL;
    }
    /* A gate that nobody waits for must not keep the GPU. */
    cli_on_stop_signals(stop);
    client_cancel_on(client, &stopping);
    const client_request request = {"POST", site->path, site->body, strlen(site->body),
                                    .idempotency_key = key ? key : own_key.text};
    cJSON *queued = greeting ? client_send_for_json(client, &request, err) : NULL;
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

static exit_status upload_run(const gate_site *site, const cli_args *args, const cJSON *run,
                              exit_status status)
{
    kb_error err;
    run_upload upload = {0};
    status = local_service_export(site->own, json_integer(run, "id", 0), &upload, &err)
                 ? upload_send(&upload, cli_value(args, "url"), status)
                 : cli_fail(&err);
    upload_free(&upload);
    return status;
}

static exit_status gate(const cli_args *args)
{
    kb_error err;
    const char *format = cli_value(args, "format");
    const comparison_style style = {.format = format ? format : "table",
                                    .all = cli_flag(args, "all")};
    gate_site site = {0};
    cJSON *run = NULL;
    /* The report files are created after the snapshot of the working tree, so that they are not in
     * it. */
    if (comparison_check_format(style.format, &err) && check_options(args, &err) &&
        site_open(&site, args, &err) && write_files(args, NULL, &err))
        run = run_to_its_end(&site, args, &err);
    cJSON *report = run ? fetch_report(site.client, args, run, &err) : NULL;
    exit_status status = report ? show(args, run, report, &style) : cli_fail(&err);
    if (run && cli_flag(args, "upload"))
        status = upload_run(&site, args, run, status);
    cJSON_Delete(report);
    cJSON_Delete(run);
    site_close(&site);
    return status;
}

const cli_command gate_command = {
    .name = "gate",
    .operands = "[SUITE]",
    .summary = "Measure a commit or the working tree against its base, and fail if it is worse",
    .details =
        "Without --base, the base is the merge base of the head and the default branch. Exits\n"
        "with 0 for pass, 1 for fail, 3 for inconclusive and 2 if it could not run. The token\n"
        "is read from KBENCHD_TOKEN.",
    .options = options,
    .max_operands = 1,
    .run = gate,
};
