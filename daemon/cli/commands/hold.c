#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "cli/command.h"
#include "client/client.h"
#include "util/names.h"

enum { POLL_US = 200000 };

/* It goes into a path. One of a pool's or an SSH host's devices has ":N" after the name. */
static bool check_device_id(const char *id, kb_error *err)
{
    const char *colon = strrchr(id, ':');
    const bool numbered = colon && colon[1] && !colon[1 + strspn(colon + 1, "0123456789")];
    char *name = text_format("%.*s", (int)(numbered ? (size_t)(colon - id) : strlen(id)), id);
    const bool valid = name_check(name, err);
    free(name);
    return valid;
}

static const cli_option options[] = {
    {.name = "url",
     .value = "URL",
     .help = "the service (default http://127.0.0.1:8470)",
     .env = "KBENCHD_URL"},
    {.name = "for", .value = "TIME", .help = "how long, such as 2h or 1h30m"},
    {.name = "reason", .value = "TEXT", .help = "shown beside the device"},
    {.name = "release", .help = "end the hold now"},
    {0},
};

static cJSON *send_request(api_client *client, const char *device, const cli_args *args,
                           kb_error *err)
{
    const bool release = cli_flag(args, "release");
    const char *duration = cli_value(args, "for"), *reason = cli_value(args, "reason");
    if (!device || release == (duration != NULL) || (release && reason)) {
        error_set(err, ERROR_INVALID,
                  "say either: kbenchd hold DEVICE --for 2h, or: kbenchd hold DEVICE --release");
        return NULL;
    }
    if (!check_device_id(device, err))
        return NULL;
    cJSON *body = cJSON_CreateObject();
    if (duration)
        json_set_string(body, "for", duration);
    if (reason)
        json_set_string(body, "reason", reason);
    char *path = text_format("devices/%s/%s", device, release ? "release" : "hold");
    cJSON *reply = client_post(client, path, body, NULL, err);
    free(path);
    cJSON_Delete(body);
    return reply;
}

static bool is_still_measuring(const cJSON *device)
{
    return json_get(device, "hold") && text_equal(json_string(device, "state"), "running");
}

/* Takes `device`, and gives it as it is once the case that it was measuring has ended. */
static cJSON *wait_until_free(api_client *client, cJSON *device, kb_error *err)
{
    if (!is_still_measuring(device))
        return device;
    fputs("waiting for the current case to end\n", stderr);
    char *path = text_format("devices/%s", json_string(device, "id"));
    while (is_still_measuring(device)) {
        usleep(POLL_US);
        cJSON_Delete(device);
        device = client_get(client, path, err);
    }
    free(path);
    return device;
}

static exit_status hold(const cli_args *args)
{
    kb_error err;
    const char *id = cli_operand(args, 0);
    api_client *client = client_new(cli_value(args, "url"));
    cJSON *device = wait_until_free(client, send_request(client, id, args, &err), &err);
    client_free(client);
    if (!device)
        return cli_fail(&err);
    const char *until = json_string(json_get(device, "hold"), "until");
    if (until)
        printf("%s is yours until %s\n", id, until);
    else
        printf("%s is not held\n", id);
    cJSON_Delete(device);
    return EXIT_FINE;
}

const cli_command hold_command = {
    .name = "hold",
    .operands = "DEVICE",
    .summary = "Borrow a service's device for a while",
    .details = "Returns once the service has left the device. Its jobs move to another device of\n"
               "the same model, or wait. The token is read from KBENCHD_TOKEN.",
    .options = options,
    .max_operands = 1,
    .run = hold,
};
