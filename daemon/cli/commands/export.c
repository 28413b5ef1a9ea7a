#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli/query.h"
#include "client/client.h"

static const cli_option options[] = {
    {.name = "url",
     .value = "URL",
     .help = "the service (default http://127.0.0.1:8470)",
     .env = "KBENCHD_URL"},
    {.name = "format", .value = "ID", .help = "jsonl (default), or csv with the main fields"},
    {.name = "project", .value = "NAME", .help = "only this project"},
    {.name = "run", .value = "ID", .help = "only this run"},
    {.name = "series", .value = "ID", .help = "only this series"},
    {.name = "operator", .value = "NAME", .help = "only this operator"},
    {.name = "impl", .value = "NAME", .help = "only this impl"},
    {.name = "device", .value = "ID", .help = "only this device or model"},
    {.name = "commit", .value = "REF", .help = "only this commit, tag or branch's tip"},
    {.name = "branch", .value = "NAME", .help = "only this branch"},
    {.name = "status", .value = "WORD", .help = "only measured, skipped or error"},
    {.name = "verdict", .value = "WORD", .help = "only this verdict"},
    {.name = "purpose", .value = "WORD", .help = "only history, gate, confirm or bisect"},
    {.name = "metric", .value = "NAME", .help = "only this metric, such as time"},
    {.name = "suite", .value = "NAME", .help = "only this suite"},
    {.name = "from", .value = "TIME", .help = "only from this time or date on"},
    {.name = "to", .value = "TIME", .help = "only up to this time or date"},
    {0},
};

static void print_result(void *context, const cJSON *result)
{
    (void)context;
    char *line = json_print(result);
    puts(line);
    free(line);
}

static bool print_csv(api_client *client, const char *path, kb_error *err)
{
    transfer_reply reply;
    if (!client_send(client, &(client_request){.method = "GET", .path = path}, &reply, err))
        return false;
    fwrite(reply.body, 1, reply.body_bytes, stdout);
    transfer_reply_free(&reply);
    return true;
}

static exit_status export(const cli_args *args)
{
    kb_error err;
    const char *format = cli_value(args, "format");
    const bool as_csv = text_equal(format, "csv");
    if (format && !as_csv && !text_equal(format, "jsonl")) {
        error_set(&err, ERROR_INVALID, "--format must be jsonl or csv, got \"%s\"", format);
        return cli_fail(&err);
    }
    text_buffer path = {0};
    text_appendf(&path, "%s", as_csv ? "results?format=csv" : "export");
    query_add_options(&path, args, options + 2);
    api_client *client = client_new(cli_value(args, "url"));
    bool ok = as_csv ? print_csv(client, path.data, &err)
                     : client_each(client, path.data, print_result, NULL, &err);
    if (ok && (fflush(stdout) != 0 || ferror(stdout)))
        ok = error_set(&err, ERROR_INVALID, "the export is incomplete: %s", strerror(errno));
    client_free(client);
    free(path.data);
    return ok ? EXIT_FINE : cli_fail(&err);
}

const cli_command export_command = {
    .name = "export",
    .summary = "Print a service's results, in the form that import takes",
    .options = options,
    .run = export,
};
