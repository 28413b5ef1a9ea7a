/* client.h: a kbenchd service's API, for the commands that are its clients. One thread uses one. */
#pragma once

#include <signal.h>

#include "client/transfer.h"

typedef struct api_client api_client;

/* A NULL `url` is the default address. The token comes from KBENCHD_TOKEN, since an argument
 * would show in every user's process list. */
api_client *client_new(const char *url);
api_client *client_new_unix(const char *socket_name, const char *token); /* http_listen_unix() */
void client_free(api_client *client);                                    /* accepts NULL */
const char *client_url(const api_client *client);

typedef struct {
    const char *method;
    const char *path; /* under /api/v1/, with its query */
    const char *body; /* or NULL */
    size_t body_bytes;
    const char *idempotency_key; /* or NULL */
    int64_t timeout_ms;          /* 0 for ten minutes */
} client_request;

/* False for a status outside 2xx too, with the service's message. Once the service has answered
 * this client, a GET or a request with a key is tried again for a minute, to ride out a restart. */
bool client_send(api_client *client, const client_request *request, transfer_reply *reply,
                 kb_error *err);

/* Each gives the reply's JSON, which the caller frees; or NULL. */
cJSON *client_send_for_json(api_client *client, const client_request *request, kb_error *err);
cJSON *client_get(api_client *client, const char *path, kb_error *err);
cJSON *client_post(api_client *client, const char *path, const cJSON *body,
                   const char *idempotency_key, kb_error *err);

/* Calls `visit` with every item of a list, over all its pages. */
bool client_each(api_client *client, const char *path, void (*visit)(void *, const cJSON *),
                 void *context, kb_error *err);

/* Once a signal handler has set `*stop`, no request is tried again, and client_wait_for_run()
 * cancels its run. */
void client_cancel_on(api_client *client, const volatile sig_atomic_t *stop);

void client_show_log(api_client *client); /* the run's whole log is then its progress */

/* The run once it has ended, with its progress shown on stderr meanwhile. */
cJSON *client_wait_for_run(api_client *client, int64_t id, kb_error *err);
