/* route.h: all that a route needs. A subject is one file, http/routes/NAME.c, that defines
 * `const http_route NAME_routes[]`, one line in route_tables.def, and a description in
 * http/openapi/NAME.jsonc. */
#pragma once

#include "base/text.h"
#include "http/feed.h"
#include "notify/notifier.h"
#include "queue/eta.h"
#include "queue/scheduler.h"
#include "service/import_queue.h"
#include "service/service.h"
#include "service/trimmer.h"
#include "store/auth/tokens.h"
#include "store/results/period.h"
#include "store/results/results.h"

#define API_ROOT "/api/v1/"

/* Whether SCOPE_READ needs a token. */
typedef enum { READS_PRIVATE, READS_PUBLIC, READS_PUBLIC_UNLESS_PROXIED } http_reads;

typedef struct {
    const service *svc;
    const scheduler *schedules;
    const char *web_folder; /* NULL for the files built in */
    import_queue *imports;
    notifier *notifications;
    service_thread *trimmer;
    event_feed *feed; /* the server makes this and the next */
    eta_tracker *eta;
    const char *banner; /* or NULL */
    http_reads reads;
} http_api;

typedef struct http_request http_request;

/* Ends in one respond_*() call, in request_wait(), or in false with `err` set. Handlers share a
 * few threads, so none may block for long. */
typedef bool http_handler(const http_api *api, http_request *req, kb_error *err);

typedef enum {
    SCOPE_PUBLIC,
    SCOPE_READ,
    SCOPE_WRITE,
    SCOPE_PATCH,
    SCOPE_WRITE_OR_PATCH
} http_scope;

enum { HTTP_DEFAULT_BODY_BYTES = 1 << 20 };

/* A table of these ends with {0}. */
typedef struct {
    const char *method;
    const char *path; /* "{id}" is a positive number, and "{name}" any one segment */
    http_handler *handler;
    http_scope scope;
    const char *summary;
    const char *query;     /* the fields allowed, separated by spaces; "*" for any */
    size_t max_body_bytes; /* 0 for the default */
    /* Takes the body piece by piece, in place of request_body(); or NULL. */
    bool (*receive)(const http_api *api, http_request *req, const char *bytes, size_t size,
                    kb_error *err);
    /* It may read every series, so its handler runs as report_queue.h says. That must not wait or
     * stream, and its answer must depend on the path and query alone. */
    bool is_report;
    bool is_comparison; /* such a report has a queue of its own, since CI waits for it */
} http_route;

#define PAGE_FIELDS "limit cursor"

#define ROUTE_TABLE(subject) extern const http_route subject##_routes[];
#include "http/route_tables.def"
#undef ROUTE_TABLE
extern const http_route *const http_route_tables[]; /* ends with NULL */

/* The request. What these return is borrowed, and NULL where it was not sent. */

const char *request_path(const http_request *req);
const char *request_name(const http_request *req); /* the path's {name} */
int64_t request_id(const http_request *req);       /* the path's {id} */
const char *request_header(const http_request *req, const char *name);
const char *request_query(const http_request *req, const char *field);
const store_token *request_token(const http_request *req);
bool request_has_private_reads(const http_request *req);
const text_buffer *request_body(const http_request *req);

/* Keeps a route's own state from call to call, and releases it when the request ends. */
void request_keep(http_request *req, void *state, void (*release)(void *));
void *request_kept(const http_request *req);

/* The body as JSON; the caller frees it. */
jsonc *request_jsonc(const http_request *req, kb_error *err);

/* Each reads a query field, and leaves `*value` alone where it is absent. */
bool request_integer(const http_request *req, const char *field, int64_t min, int64_t max,
                     int64_t *value, kb_error *err);
bool request_number(const http_request *req, const char *field, double min, double max,
                    double *value, kb_error *err);
bool request_choice(const http_request *req, const char *field, const char *choices,
                    const char **value, kb_error *err); /* choices separated by spaces */
bool request_result_filter(const http_request *req, store_result_filter *filter, kb_error *err);
bool request_page(const http_request *req, store_page *page, kb_error *err);

/* `from` and `to`, both included; all of time where they are absent. */
bool request_span(const http_request *req, int64_t *from_ms, int64_t *to_ms, kb_error *err);

#define PERIOD_FIELDS "from to since first_run last_run "
bool request_period(const http_request *req, store_period *period, kb_error *err);

/* Asks for the handler to be called again after an event of these kinds, or once `seconds` have
 * passed since the request came. False when that time is up or the service is stopping: answer. */
bool request_wait(http_request *req, unsigned event_kinds, double seconds);

/* As request_wait(), until the git project (or every one, for NULL) has been fetched again. Once it
 * returns false, `err` is ERROR_NONE unless the fetch failed or timed out. */
bool request_await_fetch(const http_api *api, http_request *req, const char *project,
                         double seconds, kb_error *err);

/* The response. Each takes what it is given, other than constant strings, and returns true. */

bool respond_json(http_request *req, unsigned status, cJSON *body);
bool respond_text(http_request *req, unsigned status, const char *content_type, char *body);
bool respond_bytes(http_request *req, unsigned status, const char *content_type, const char *bytes,
                   size_t size);                                             /* copies them */
void respond_header(http_request *req, const char *name, const char *value); /* copies them */

/* Ends the transaction that `body` was read in, and answers with it or gives the error. */
bool respond_from_store(http_request *req, unsigned status, store_tx *tx, cJSON *body,
                        kb_error *err);

/* {"items", "next"}. A NULL page has no next. */
cJSON *page_json(cJSON *items, const store_page *page);

/* The same for one page of a list that is all in memory. Takes `items`. */
cJSON *page_json_of_all(cJSON *items, store_page *page);

typedef enum { STREAM_MORE, STREAM_END, STREAM_BROKEN } stream_status;

/* A body made piece by piece, as fast as the client reads. `next` appends to `out`, and holds no
 * transaction between calls. STREAM_BROKEN cuts the connection, so that the client can tell. */
typedef struct {
    stream_status (*next)(void *state, text_buffer *out);
    void (*free)(void *state);
    void *state;
    /* NULL, unless the stream is live. Then a `next` that appends nothing is called again after
     * any event, or at this monotonic time. It ends when the service stops or its token is revoked.
     */
    int64_t (*due_ns)(const void *state);
} http_stream;

/* What the request_*() functions gave stays valid until the stream's last `next`. */
bool respond_stream(http_request *req, const char *content_type, http_stream stream);
