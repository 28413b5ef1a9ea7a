#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/query.h"
#include "client/client.h"

/* As long as the service's own limit: ten million results take many minutes. */
enum { TIMEOUT_MS = 24 * 3600 * 1000 };

static const cli_option options[] = {
    {.name = "url",
     .value = "URL",
     .help = "the service (default http://127.0.0.1:8470)",
     .env = "KBENCHD_URL"},
    {.name = "project", .value = "NAME", .help = "the project (default builtin)"},
    {.name = "operator", .value = "NAME", .help = "the operator that was measured"},
    {.name = "commit", .value = "ID", .help = "the commit that the results belong to"},
    {.name = "branch", .value = "NAME", .help = "their branch (default: the project's)"},
    {.name = "device", .value = "MODEL", .help = "the device model"},
    {.name = "time", .value = "TIME", .help = "when they were measured (default now)"},
    {.name = "unit",
     .value = "UNIT",
     .help = "the unit of values that have none, such as ms or GB/s"},
    {.name = "better", .value = "WAY", .help = "lower or higher, if the unit does not imply it"},
    {.name = "params", .value = "A,B", .help = "the columns that are params, such as M,N,K"},
    {.name = "columns",
     .value = "H=ROLE,..",
     .help = "roles of a table's columns, as gpu=device,t=value:ms"},
    {.name = "format", .value = "ID", .help = "the format (default: found from the content)"},
    {0},
};

typedef struct {
    text_buffer bytes;
    bool mapped;
} upload;

/* A file is mapped, since an export may be larger than memory. A pipe has to be read. */
static bool read_upload(const char *path, upload *file, kb_error *err)
{
    const int fd = text_equal(path, "-") ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);
    struct stat about;
    if (fd < 0 || fstat(fd, &about) != 0)
        return error_set(err, ERROR_INVALID, "%s", strerror(errno));
    void *bytes = mmap(NULL, (size_t)about.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
    file->mapped = bytes != MAP_FAILED;
    if (file->mapped)
        file->bytes = (text_buffer){.data = bytes, .length = (size_t)about.st_size};
    char piece[65536];
    ssize_t count = 0;
    while (!file->mapped && (count = read(fd, piece, sizeof piece)) > 0)
        text_append(&file->bytes, piece, (size_t)count);
    const bool ok = count == 0 || error_set(err, ERROR_INVALID, "%s", strerror(errno));
    close(fd);
    return ok;
}

static void print_reply(const char *path, const transfer_reply *reply)
{
    cJSON *import = json_parse(reply->body);
    const cJSON *warnings = json_get(import, "warnings"), *warning;
    cJSON_ArrayForEach (warning, warnings)
        fprintf(stderr, "%s: warning: %s\n", path, cJSON_GetStringValue(warning));
    if (reply->status == 200)
        fprintf(stderr, "%s: it was imported before, so nothing was added\n", path);
    char *line = json_print(import);
    puts(line);
    free(line);
    cJSON_Delete(import);
}

static bool send_file(api_client *client, const cli_args *args, const char *path, kb_error *err)
{
    upload file = {0};
    text_buffer target = {0};
    text_appendf(&target, "imports");
    query_add_options(&target, args, options + 1);
    query_add(&target, "name", text_equal(path, "-") ? NULL : basename(path));
    transfer_reply reply;
    bool ok = read_upload(path, &file, err);
    const client_request request = {.method = "POST",
                                    .path = target.data,
                                    .body = file.bytes.data ? file.bytes.data : "",
                                    .body_bytes = file.bytes.length,
                                    .timeout_ms = TIMEOUT_MS};
    ok = ok && client_send(client, &request, &reply, err);
    if (ok) {
        print_reply(path, &reply);
        transfer_reply_free(&reply);
    }
    if (file.mapped)
        munmap(file.bytes.data, file.bytes.length);
    else
        free(file.bytes.data);
    free(target.data);
    return ok || error_prefix(err, "%s", path);
}

static exit_status import(const cli_args *args)
{
    kb_error err;
    exit_status status = EXIT_FINE;
    api_client *client = client_new(cli_value(args, "url"));
    for (size_t i = 0; cli_operand(args, i); i++) {
        if (!send_file(client, args, cli_operand(args, i), &err))
            status = cli_fail(&err);
    }
    client_free(client);
    return status;
}

const cli_command import_command = {
    .name = "import",
    .operands = "FILE...",
    .summary = "Send files of results, in any known format, to a service",
    .details =
        "Each file is one import, all or nothing; \"-\" is standard input. The options fill in\n"
        "what a file lacks. The token is read from KBENCHD_TOKEN.",
    .options = options,
    .min_operands = 1,
    .max_operands = SIZE_MAX,
    .run = import,
};
