/* transfer.h: one HTTP exchange, and the only user of libcurl. Any thread may call it. Only http
 * and https are spoken, and redirects are not followed. */
#pragma once

#include <stdint.h>

#include "base/error.h"
#include "base/json.h"
#include "base/text.h"

typedef struct {
    const char *method, *url;
    const char *const *headers; /* "Name: value", ending with NULL; or NULL */
    const char *body;           /* or NULL */
    size_t body_bytes;
    int64_t timeout_ms;
    size_t max_reply_bytes;
    bool (*is_cancelled)(void *context); /* or NULL; asked about once a second */
    void *context;
    const char *socket_name; /* an abstract Unix socket to use in place of the host; or NULL */
} transfer_request;

typedef struct {
    long status;
    char *body; /* followed by a NUL */
    size_t body_bytes;
    cJSON *headers; /* by name, in lower case */
} transfer_reply;

/* True for any HTTP status. ERROR_UNAVAILABLE means that trying again may help. An error names
 * neither the URL's path nor a header's value, which may be secrets. */
bool transfer_run(const transfer_request *request, transfer_reply *reply, kb_error *err);
void transfer_reply_free(transfer_reply *reply);

/* The text, made fit for a URL's query. The caller frees it. */
char *transfer_escape(const char *text);
