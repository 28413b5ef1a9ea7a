/* exchange.h: one request and its response, as the HTTP layer's own files see them. Routes do not
 * include this. */
#pragma once

#include <microhttpd.h>

#include "http/route.h"
#include "http/waiters.h"

typedef struct report_answer report_answer;

struct http_request {
    struct MHD_Connection *connection;
    const char *method, *path;
    int64_t arrived_ns;
    store *db;
    waiters *idle_streams;
    http_reads reads;

    const http_route *route;
    int64_t id;
    char name[256];
    store_token token; /* its name is empty where none was sent */
    kb_error refusal;  /* found before the handler is called */
    bool wrong_method;
    text_buffer body;
    size_t received_bytes;
    size_t rationed_bytes; /* its share of what callers who may not write have in memory */
    bool is_rationed_waiter;
    void *kept;
    void (*release_kept)(void *);

    bool may_wait, has_waited, is_live;
    unsigned wait_kinds;
    int64_t wait_deadline_ns;
    int64_t fetch_asked_ms;
    bool has_refs; /* request_awaits_refs() has let it through */

    unsigned status;
    struct MHD_Response *response;
    cJSON *headers;
    report_answer *report_answer; /* in place of those three */
};

/* Sets the route and the path's parameters. */
bool router_match(http_request *req, kb_error *err);

/* Refuses query fields that the route does not have, that repeat, or that are not text. */
bool request_check_query(const http_request *req, kb_error *err);

/* Call it before the handler. True while the request waits, as after request_wait(), for a fetch
 * that may bring a branch or tag that its query names. */
bool request_awaits_refs(const http_api *api, http_request *req);

/* Sets the token, and refuses a caller whom the route's scope does not admit. */
bool access_check_token(http_request *req, store *db, kb_error *err);

/* Refuses a Host that is not an address, localhost, or one of `allowed`, which ends with NULL. */
bool access_check_host(const http_request *req, const char *const *allowed, kb_error *err);

/* Refuses what a browser sends on behalf of a page from another site. */
bool access_check_origin(const http_request *req, const char *const *allowed, kb_error *err);

bool response_set(http_request *req, unsigned status, const char *content_type,
                  struct MHD_Response *response);
void respond_error(http_request *req, const kb_error *err);
struct MHD_Response *response_take(http_request *req); /* with its headers */
enum MHD_Result response_send(http_request *req);
