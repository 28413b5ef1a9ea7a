/* Requests to every route, as libmicrohttpd hands them over. Form feeds part them. Each is a line
 * "METHOD PATH?QUERY", header lines, an empty line and the body. The tokens are "read" and "write".
 * No request may get a 500. */
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "fuzz/fuzz.h"
#include "fuzz/scratch.h"
#include "gate/verdict_thread.h"
#include "http/exchange.h"

enum { MAX_VALUES = 32, MAX_PIECES = 4 };

static http_api api;
static struct {
    enum MHD_ValueKind kind;
    const char *key, *value;
} values[MAX_VALUES];
static size_t value_count;

// NOLINTBEGIN(*-reserved-identifier,*-identifier-naming,cert-dcl*)
__typeof__(MHD_lookup_connection_value) __wrap_MHD_lookup_connection_value;
__typeof__(MHD_get_connection_values_n) __wrap_MHD_get_connection_values_n;
__typeof__(MHD_create_response_from_buffer) __wrap_MHD_create_response_from_buffer,
    __real_MHD_create_response_from_buffer;
__typeof__(respond_stream) __wrap_respond_stream;

const char *__wrap_MHD_lookup_connection_value(struct MHD_Connection *connection,
                                               enum MHD_ValueKind kind, const char *key)
{
    (void)connection;
    for (size_t i = 0; i < value_count; i++)
        if (values[i].kind == kind && strcasecmp(values[i].key, key) == 0)
            return values[i].value;
    return NULL;
}

int __wrap_MHD_get_connection_values_n(struct MHD_Connection *connection, enum MHD_ValueKind kind,
                                       MHD_KeyValueIteratorN visit, void *context)
{
    (void)connection;
    for (size_t i = 0; i < value_count; i++) {
        const char *key = values[i].key, *value = values[i].value;
        if (values[i].kind == kind &&
            visit(context, kind, key, strlen(key), value, value ? strlen(value) : 0) == MHD_NO)
            break;
    }
    return (int)value_count;
}

struct MHD_Response *__wrap_MHD_create_response_from_buffer(size_t size, void *body,
                                                            enum MHD_ResponseMemoryMode mode)
{
    if (mode == MHD_RESPMEM_MUST_FREE)
        fuzz_check_utf8(body);
    return __real_MHD_create_response_from_buffer(size, body, mode);
}

bool __wrap_respond_stream(http_request *req, const char *content_type, http_stream stream)
{
    text_buffer body = {0};
    for (int i = 0; i < MAX_PIECES && stream.next(stream.state, &body) == STREAM_MORE; i++)
        continue;
    stream.free(stream.state);
    return respond_text(req, 200, content_type, text_take(&body));
}
// NOLINTEND(*-reserved-identifier,*-identifier-naming,cert-dcl*)

static void start(void)
{
    kb_error err = {0};
    const service *svc = scratch_open();
    api = (http_api){.svc = svc,
                     .schedules = scheduler_new(svc, &err),
                     .feed = feed_new(svc->events),
                     .eta = eta_new(svc->events),
                     .notifications = notifier_start(svc, &err),
                     .imports =
                         import_queue_start(svc, svc->data_folder, verdict_judge_upload, &err)};
    fuzz_require(api.schedules && api.notifications && api.imports, err.message);
}

static void stop(void)
{
    import_queue_stop(api.imports);
    import_queue_free(api.imports);
    notifier_stop(api.notifications);
    eta_free(api.eta);
    feed_free(api.feed);
    scheduler_free((scheduler *)api.schedules);
    scratch_close();
}

static void add_value(enum MHD_ValueKind kind, const char *key, const char *value)
{
    if (value_count < MAX_VALUES)
        values[value_count++] = (__typeof__(values[0])){kind, key, value};
}

/* Gives the body. */
static const char *read_head(char *text, http_request *req)
{
    value_count = 0;
    char *query = strsep(&text, "\n");
    req->method = strsep(&query, " ");
    req->path = query ? strsep(&query, "?") : "/";
    for (char *key, *value; (key = fuzz_next_field(&query, &value)) != NULL;)
        add_value(MHD_GET_ARGUMENT_KIND, key, value);
    for (char *line; (line = strsep(&text, "\n")) && *line;) {
        const char *key = strsep(&line, ":");
        add_value(MHD_HEADER_KIND, key, line ? line + strspn(line, " ") : "");
    }
    return text ? text : "";
}

static bool answer(http_request *req, const char *body, kb_error *err)
{
    const char *const *hosts = STRV("bench.example");
    if (!access_check_host(req, hosts, err) || !access_check_origin(req, hosts, err) ||
        !router_match(req, err) || !access_check_token(req, req->db, err) ||
        !request_check_query(req, err))
        return false;
    if (*body && req->route->receive && !req->route->receive(&api, req, body, strlen(body), err))
        return false;
    if (*body && !req->route->receive)
        text_append(&req->body, body, strlen(body));
    if (req->route->handler(&api, req, err))
        return true;
    if (req->release_kept != import_queue_task_release)
        return false;
    while (!import_queue_has_ended(req->kept))
        nanosleep(&(struct timespec){.tv_nsec = 100000}, NULL);
    return req->route->handler(&api, req, err);
}

static void serve(char *text)
{
    kb_error err = {0};
    http_request req = {.db = api.svc->db, .headers = cJSON_CreateObject()};
    const char *body = read_head(text, &req);
    if (!fuzz_accepted(answer(&req, body, &err), &err))
        respond_error(&req, &err);
    fuzz_require(req.response != NULL, "there is no response");
    MHD_destroy_response(req.response);
    if (req.kept)
        req.release_kept(req.kept);
    cJSON_Delete(req.headers);
    free(req.body.data);
}

void fuzz_one(char *bytes, size_t size)
{
    (void)size;
    if (!api.svc) {
        start();
        atexit(stop);
    } else if (scratch_is_worn()) {
        stop();
        start();
    }
    while (bytes)
        serve(strsep(&bytes, "\f"));
}
