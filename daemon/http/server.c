#include "http/server.h"

#include <stdatomic.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "http/connections.h"
#include "http/exchange.h"
#include "http/report_queue.h"
#include "http/waiters.h"
#include "util/wakeup.h"

enum {
    THREADS = 8,
    /* With those that are being closed; under the usual limit of 1,024 descriptors. */
    MAX_SOCKETS = CONNECTIONS_MAX + 160,
    /* The limits for all callers without a write token together, so that a caller with one is still
     * served. */
    RATION_WAITERS = WAITERS_MAX - 64,
    RATION_BODY_BYTES = 32 << 20,
    IDLE_TIMEOUT_S = 60,
    DRAIN_MS = 1000,
    /* A refused body up to this size is read and dropped, since a client that is still sending
     * may see a reset connection in place of an early answer. */
    MAX_DISCARDED_BYTES = 16 << 20,
};

struct http_server {
    http_api api;
    bool checks_host;
    const char *const *allowed_hosts;
    struct MHD_Daemon *daemon;
    waiters *waiting, *idle_streams;     /* apart, so that neither can crowd out the other */
    report_queue *reports, *comparisons; /* a gate's report never waits behind an overview */
    connections *open;
    atomic_int unanswered_waiters, rationed_waiters;
    atomic_size_t rationed_bytes;
    wakeup waiter_answered;
};

static size_t body_limit(const http_request *req)
{
    return req->route && req->route->max_body_bytes ? req->route->max_body_bytes
                                                    : HTTP_DEFAULT_BODY_BYTES;
}

static size_t announced_bytes(const http_request *req)
{
    const char *length = request_header(req, "Content-Length");
    return length ? strtoull(length, NULL, 10) : 0;
}

static bool check_size(const http_request *req, size_t bytes, kb_error *err)
{
    return bytes <= body_limit(req) ||
           error_set(err, ERROR_TOO_LARGE, "the body may have up to %zu bytes", body_limit(req));
}

/* All that can be judged from the headers. */
static bool admit(http_server *server, http_request *req, kb_error *err)
{
    return (!server->checks_host || access_check_host(req, server->allowed_hosts, err)) &&
           access_check_origin(req, server->allowed_hosts, err) && router_match(req, err) &&
           access_check_token(req, server->api.svc->db, err) && request_check_query(req, err) &&
           check_size(req, announced_bytes(req), err);
}

static enum MHD_Result send_error(http_request *req, const kb_error *err)
{
    respond_error(req, err);
    return response_send(req);
}

static void drop_body(http_server *server, http_request *req)
{
    server->rationed_bytes -= req->rationed_bytes;
    req->rationed_bytes = 0;
    free(req->body.data);
    req->body = (text_buffer){0};
}

static bool ration_body(http_server *server, http_request *req, size_t size, kb_error *err)
{
    if (req->token.may_write)
        return true;
    req->rationed_bytes += size;
    return atomic_fetch_add(&server->rationed_bytes, size) + size <= RATION_BODY_BYTES ||
           error_set(err, ERROR_UNAVAILABLE, "too many bodies are arriving at once; try again");
}

static bool ration_waiter(http_server *server, http_request *req, kb_error *err)
{
    if (req->token.may_write || req->is_rationed_waiter)
        return true;
    req->is_rationed_waiter = true;
    return ++server->rationed_waiters <= RATION_WAITERS ||
           error_set(err, ERROR_UNAVAILABLE,
                     "%d requests without a write token are waiting already", RATION_WAITERS);
}

static enum MHD_Result receive(http_server *server, http_request *req, const char *bytes,
                               size_t size)
{
    req->received_bytes += size;
    if (!req->refusal.kind && check_size(req, req->received_bytes, &req->refusal)) {
        if (req->route->receive)
            req->route->receive(&server->api, req, bytes, size, &req->refusal);
        else if (ration_body(server, req, size, &req->refusal))
            text_append(&req->body, bytes, size);
    }
    if (req->refusal.kind)
        drop_body(server, req);
    return req->received_bytes > body_limit(req) + MAX_DISCARDED_BYTES ? MHD_NO : MHD_YES;
}

static enum MHD_Result dispatch_report(http_server *server, http_request *req)
{
    kb_error err;
    /* It cannot be closed while it is suspended. */
    connections_touch(server->open, req->connection, !req->report_answer || req->token.may_write);
    if (req->report_answer)
        return report_answer_send(req);
    server->unanswered_waiters += !req->has_waited;
    req->has_waited = true;
    report_queue *queue = req->route->is_comparison ? server->comparisons : server->reports;
    return report_queue_submit(queue, req, &err) ? MHD_YES : send_error(req, &err);
}

static enum MHD_Result dispatch(http_server *server, http_request *req)
{
    for (;;) {
        kb_error err = {0};
        const uint64_t epoch = waiters_epoch(server->waiting);
        req->may_wait = epoch != 0;
        const bool awaits_refs = request_awaits_refs(&server->api, req);
        if (!awaits_refs && req->route->is_report)
            return dispatch_report(server, req);
        connections_touch(server->open, req->connection, req->token.may_write);
        if ((!awaits_refs && !req->route->handler(&server->api, req, &err)) ||
            (!req->response && !ration_waiter(server, req, &err)))
            return send_error(req, &err);
        if (!req->has_waited && (!req->response || req->is_live)) {
            server->unanswered_waiters++;
            req->has_waited = true;
        }
        /* Waiters and live streams have limits of their own, and cannot close while suspended. */
        if (!req->response || req->is_live)
            connections_touch(server->open, req->connection, true);
        if (req->response)
            return response_send(req);
        const wait_outcome outcome = waiters_suspend(server->waiting, req->connection, epoch,
                                                     req->wait_kinds, req->wait_deadline_ns);
        if (outcome == WAIT_SUSPENDED)
            return MHD_YES;
        if (outcome == WAIT_FULL) {
            error_set(&err, ERROR_UNAVAILABLE, "%d requests are waiting already", WAITERS_MAX);
            return send_error(req, &err);
        }
    }
}

/* Called with the headers, then with each piece of the body, then with none, and after a resume. */
static enum MHD_Result on_request(void *context, struct MHD_Connection *connection, const char *url,
                                  const char *method, const char *version, const char *upload,
                                  size_t *upload_size, void **state)
{
    (void)version;
    http_server *server = context;
    http_request *req = *state;
    if (!req) {
        *state = req = alloc_zeroed(1, sizeof *req);
        *req = (http_request){.connection = connection,
                              .method = method,
                              .path = url,
                              .arrived_ns = clock_monotonic_ns(),
                              .db = server->api.svc->db,
                              .idle_streams = server->idle_streams,
                              .reads = server->api.reads,
                              .headers = cJSON_CreateObject()};
        const bool answer_now =
            !admit(server, req, &req->refusal) &&
            (announced_bytes(req) > MAX_DISCARDED_BYTES || request_header(req, "Expect"));
        connections_touch(server->open, connection, req->token.may_write);
        return answer_now ? send_error(req, &req->refusal) : MHD_YES;
    }
    if (*upload_size > 0) {
        const size_t size = *upload_size;
        *upload_size = 0;
        return receive(server, req, upload, size);
    }
    return req->refusal.kind ? send_error(req, &req->refusal) : dispatch(server, req);
}

static void on_completed(void *context, struct MHD_Connection *connection, void **state,
                         enum MHD_RequestTerminationCode why)
{
    (void)why;
    http_server *server = context;
    http_request *req = *state;
    if (!req)
        return;
    if (req->has_waited) {
        server->unanswered_waiters--;
        wakeup_signal(&server->waiter_answered);
    }
    if (req->is_rationed_waiter)
        server->rationed_waiters--;
    connections_touch(server->open, connection, false);
    if (req->kept)
        req->release_kept(req->kept);
    report_answer_release(req->report_answer);
    cJSON_Delete(req->headers);
    drop_body(server, req);
    free(req);
    *state = NULL;
    wakeup_signal(&server->api.trimmer->wake);
}

http_server *http_server_start(const http_api *api, const http_listener *listener,
                               const char *const *allowed_hosts, kb_error *err)
{
    http_server *server = alloc_zeroed(1, sizeof *server);
    server->api = *api;
    server->checks_host = listener->loopback || allowed_hosts[0];
    server->allowed_hosts = allowed_hosts;
    server->open = connections_new();
    wakeup_init(&server->waiter_answered);
    server->api.feed = feed_new(api->svc->events);
    server->api.eta = eta_new(api->svc->events);
    if ((server->waiting = waiters_new(api->svc->events, err)) &&
        (server->idle_streams = waiters_new(api->svc->events, err)) &&
        (server->reports = report_queue_start(&server->api, true, err)) &&
        (server->comparisons = report_queue_start(&server->api, false, err))) {
        // clang-format off
        server->daemon = MHD_start_daemon(
            MHD_USE_AUTO_INTERNAL_THREAD | MHD_ALLOW_SUSPEND_RESUME, 0, NULL, NULL,
            on_request, server,
            MHD_OPTION_LISTEN_SOCKET, (MHD_socket)listener->fd,
            MHD_OPTION_THREAD_POOL_SIZE, (unsigned)THREADS,
            MHD_OPTION_CONNECTION_LIMIT, (unsigned)MAX_SOCKETS,
            MHD_OPTION_CONNECTION_TIMEOUT, (unsigned)IDLE_TIMEOUT_S,
            MHD_OPTION_NOTIFY_COMPLETED, on_completed, server,
            MHD_OPTION_NOTIFY_CONNECTION, connections_notify, server->open,
            MHD_OPTION_END);
        // clang-format on
        if (server->daemon)
            return server;
        error_set(err, ERROR_INTERNAL, "cannot start the HTTP server on %s", listener->url);
    }
    http_server_stop(server);
    return NULL;
}

void http_server_stop(http_server *server)
{
    if (!server)
        return;
    report_queue_stop(server->reports);
    report_queue_stop(server->comparisons);
    if (server->daemon) {
        waiters_close(server->waiting);
        waiters_close(server->idle_streams);
        const int64_t deadline_ns = clock_monotonic_ns() + DRAIN_MS * INT64_C(1000000);
        while (server->unanswered_waiters > 0 && clock_monotonic_ns() < deadline_ns)
            wakeup_wait(&server->waiter_answered, DRAIN_MS);
        MHD_stop_daemon(server->daemon);
    }
    report_queue_free(server->reports);
    report_queue_free(server->comparisons);
    waiters_free(server->waiting);
    waiters_free(server->idle_streams);
    connections_free(server->open);
    eta_free(server->api.eta);
    feed_free(server->api.feed);
    wakeup_destroy(&server->waiter_answered);
    free(server);
}
