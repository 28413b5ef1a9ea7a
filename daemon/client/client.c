#include "client/client.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "config/config.h"

enum {
    TIMEOUT_MS = 10 * 60 * 1000,
    MAX_REPLY_BYTES = 256 << 20,
    CANCEL_TIMEOUT_MS = 5000, /* CI kills a job a few seconds after its first signal */
    RETRY_FOR_S = 60,
    RETRY_PAUSE_US = 250 * 1000,
};

struct api_client {
    char *url, *authorization;
    char *socket_name; /* or NULL */
    bool has_answered, shows_log;
    const volatile sig_atomic_t *stop; /* or NULL */
};

api_client *client_new(const char *url)
{
    api_client *client = alloc_zeroed(1, sizeof *client);
    client->url = text_dup(url && *url ? url : "http://" CONFIG_DEFAULT_LISTEN);
    client->url[strcspn(client->url, "#")] = '\0'; /* a pasted sign-in link */
    while (text_ends_with(client->url, "/"))
        client->url[strlen(client->url) - 1] = '\0';
    const char *token = getenv("KBENCHD_TOKEN"), *space = " \t\r\n";
    token = token ? token + strspn(token, space) : "";
    if (*token)
        client->authorization =
            text_format("Authorization: Bearer %.*s", (int)strcspn(token, space), token);
    return client;
}

api_client *client_new_unix(const char *socket_name, const char *token)
{
    api_client *client = alloc_zeroed(1, sizeof *client);
    *client = (api_client){.url = text_dup("http://localhost"),
                           .authorization = text_format("Authorization: Bearer %s", token),
                           .socket_name = text_dup(socket_name)};
    return client;
}

const char *client_url(const api_client *client)
{
    return client->url;
}

void client_show_log(api_client *client)
{
    client->shows_log = true;
}

void client_free(api_client *client)
{
    if (!client)
        return;
    free(client->socket_name);
    free(client->url);
    free(client->authorization);
    free(client);
}

void client_cancel_on(api_client *client, const volatile sig_atomic_t *stop)
{
    client->stop = stop;
}

static bool is_stopping(const api_client *client)
{
    return client->stop && *client->stop;
}

static bool fail_as_service_says(const api_client *client, const transfer_reply *reply,
                                 kb_error *err)
{
    /* A proxy answers 502 or 504 for a service that is restarting. */
    const kb_error_kind kind = reply->status >= 502 && reply->status <= 504 ? ERROR_UNAVAILABLE
                               : reply->status == 409                       ? ERROR_CONFLICT
                                                                            : ERROR_INVALID;
    cJSON *body = json_parse(reply->body);
    const char *message = json_string(json_get(body, "error"), "message");
    if (!message)
        error_set(err, kind, "%s answered with HTTP status %ld", client->url, reply->status);
    else if (reply->status == 401)
        error_set(err, ERROR_UNAUTHORIZED, "%s; set KBENCHD_TOKEN", message);
    else
        error_set(err, kind, "%s", message);
    cJSON_Delete(body);
    return false;
}

static bool send_once(api_client *client, const client_request *request, transfer_reply *reply,
                      kb_error *err)
{
    char *url = text_format("%s/api/v1/%s", client->url, request->path);
    char *key = request->idempotency_key
                    ? text_format("Idempotency-Key: %s", request->idempotency_key)
                    : NULL;
    const char *headers[4] = {"Content-Type: application/json"};
    size_t count = 1;
    if (key)
        headers[count++] = key;
    headers[count] = client->authorization;
    const transfer_request transfer = {.method = request->method,
                                       .url = url,
                                       .socket_name = client->socket_name,
                                       .headers = headers,
                                       .body = request->body,
                                       .body_bytes = request->body_bytes,
                                       .timeout_ms =
                                           request->timeout_ms ? request->timeout_ms : TIMEOUT_MS,
                                       .max_reply_bytes = MAX_REPLY_BYTES};
    const bool answered = transfer_run(&transfer, reply, err);
    free(key);
    free(url);
    if (!answered) {
        error_prefix(err, "no answer from the service at %s", client->url);
        if (!client->has_answered && !client->socket_name)
            error_advise(
                err, "start it with `kbenchd serve`, or name another with --url or KBENCHD_URL");
        return false;
    }
    if (reply->status / 100 == 2)
        return client->has_answered = true;
    fail_as_service_says(client, reply, err);
    transfer_reply_free(reply);
    return false;
}

bool client_send(api_client *client, const client_request *request, transfer_reply *reply,
                 kb_error *err)
{
    const bool repeatable = text_equal(request->method, "GET") || request->idempotency_key;
    int64_t give_up_ns = 0;
    while (!send_once(client, request, reply, err)) {
        if (err->kind != ERROR_UNAVAILABLE || !repeatable || !client->has_answered ||
            is_stopping(client))
            return false;
        if (!give_up_ns) {
            fprintf(stderr, "%s; trying again for up to %d s\n", err->message, RETRY_FOR_S);
            give_up_ns = clock_monotonic_ns() + RETRY_FOR_S * INT64_C(1000000000);
        }
        if (clock_monotonic_ns() > give_up_ns)
            return false;
        usleep(RETRY_PAUSE_US);
    }
    return true;
}

cJSON *client_send_for_json(api_client *client, const client_request *request, kb_error *err)
{
    transfer_reply reply;
    if (!client_send(client, request, &reply, err))
        return NULL;
    cJSON *body = json_parse(reply.body);
    if (!body)
        error_set(err, ERROR_INVALID, "%s did not answer with JSON; is it a kbenchd service?",
                  client->url);
    transfer_reply_free(&reply);
    return body;
}

cJSON *client_get(api_client *client, const char *path, kb_error *err)
{
    return client_send_for_json(client, &(client_request){.method = "GET", .path = path}, err);
}

cJSON *client_post(api_client *client, const char *path, const cJSON *body,
                   const char *idempotency_key, kb_error *err)
{
    char *text = json_print(body);
    const client_request request = {"POST", path, text, strlen(text),
                                    .idempotency_key = idempotency_key};
    cJSON *reply = client_send_for_json(client, &request, err);
    free(text);
    return reply;
}

bool client_each(api_client *client, const char *path, void (*visit)(void *, const cJSON *),
                 void *context, kb_error *err)
{
    char *cursor = NULL;
    do {
        char *page_path = text_format("%s%climit=1000%s%s", path, strchr(path, '?') ? '&' : '?',
                                      cursor ? "&cursor=" : "", cursor ? cursor : "");
        cJSON *page = client_get(client, page_path, err);
        free(page_path);
        free(cursor);
        if (!page)
            return false;
        const cJSON *items = json_get(page, "items"), *item;
        cJSON_ArrayForEach (item, items)
            visit(context, item);
        cursor = json_string(page, "next") ? transfer_escape(json_string(page, "next")) : NULL;
        cJSON_Delete(page);
    } while (cursor);
    return true;
}

static bool has_ended(const cJSON *run)
{
    const char *state = json_string(run, "state");
    return !text_equal(state, "queued") && !text_equal(state, "running");
}

/* Gives the run, which may have ended by itself meanwhile. */
static cJSON *cancel_run(api_client *client, int64_t id, kb_error *err)
{
    char *path = text_format("runs/%" PRId64, id), *cancel = text_format("%s/cancel", path);
    cJSON *run = client_send_for_json(
        client, &(client_request){"POST", cancel, "{}", 2, .timeout_ms = CANCEL_TIMEOUT_MS}, err);
    if (!run && err->kind != ERROR_UNAVAILABLE)
        run = client_get(client, path, &(kb_error){0});
    free(cancel);
    free(path);
    if (run && has_ended(run))
        return run;
    cJSON_Delete(run);
    error_prefix(err, "run %" PRId64 " could not be cancelled", id);
    return NULL;
}

/* Prints what follows `*offset` in the run's log, and moves that on. */
static void print_log(api_client *client, int64_t id, size_t *offset)
{
    char *path = text_format("runs/%" PRId64 "/log?offset=%zu", id, *offset);
    transfer_reply reply;
    if (client_send(client, &(client_request){.method = "GET", .path = path}, &reply,
                    &(kb_error){0})) {
        fputs(reply.body, stderr);
        *offset += reply.body_bytes;
        transfer_reply_free(&reply);
    }
    free(path);
}

cJSON *client_wait_for_run(api_client *client, int64_t id, kb_error *err)
{
    char path[64], shown[128] = "", line[128];
    size_t log_offset = 0;
    snprintf(path, sizeof path, "runs/%" PRId64 "?wait=1", id);
    for (cJSON *run; !is_stopping(client) && (run = client_get(client, path, err));
         cJSON_Delete(run)) {
        const char *state = json_string(run, "state");
        const cJSON *progress = json_get(run, "progress");
        snprintf(line, sizeof line, "run %" PRId64 ": %s, %" PRId64 " of %" PRId64 " cases", id,
                 state ? state : "unknown", json_integer(progress, "done", 0),
                 json_integer(progress, "total", 0));
        if (client->shows_log)
            print_log(client, id, &log_offset);
        else if (!text_equal(line, shown))
            fprintf(stderr, "%s\n", line);
        text_copy(shown, sizeof shown, line);
        if (has_ended(run))
            return run;
    }
    return is_stopping(client) ? cancel_run(client, id, err) : NULL;
}
