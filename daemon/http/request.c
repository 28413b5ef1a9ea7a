/* Reading a request. */
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "http/exchange.h"
#include "util/iso_time.h"
#include "util/names.h"

enum { DEFAULT_LIMIT = 100, MAX_LIMIT = 1000 };

const char *request_path(const http_request *req)
{
    return req->path;
}

const char *request_name(const http_request *req)
{
    return req->name;
}

int64_t request_id(const http_request *req)
{
    return req->id;
}

const char *request_header(const http_request *req, const char *name)
{
    return MHD_lookup_connection_value(req->connection, MHD_HEADER_KIND, name);
}

const char *request_query(const http_request *req, const char *field)
{
    return MHD_lookup_connection_value(req->connection, MHD_GET_ARGUMENT_KIND, field);
}

const store_token *request_token(const http_request *req)
{
    return req->token.name[0] ? &req->token : NULL;
}

const text_buffer *request_body(const http_request *req)
{
    return &req->body;
}

void request_keep(http_request *req, void *state, void (*release)(void *))
{
    req->kept = state;
    req->release_kept = release;
}

void *request_kept(const http_request *req)
{
    return req->kept;
}

jsonc *request_jsonc(const http_request *req, kb_error *err)
{
    if (req->body.length == 0) {
        error_set(err, ERROR_INVALID, "this needs a JSON object as its body");
        return NULL;
    }
    jsonc *body = jsonc_parse("body", req->body.data, req->body.length, err);
    if (body)
        jsonc_omit_positions(body);
    return body;
}

/* Whether `wanted` is one of the words; if not, the error calls it an unknown `what`. */
static bool check_among(const char *wanted, const char *words, const char *what, kb_error *err)
{
    name_search search = {.wanted = wanted};
    char *copy = text_dup(words ? words : ""), *rest = copy;
    bool found = false;
    for (const char *word; !found && (word = strtok_r(rest, " ", &rest));) {
        found = text_equal(word, wanted);
        name_search_offer(&search, word);
    }
    free(copy);
    return found || name_search_fail(&search, what, ERROR_INVALID, err);
}

typedef struct {
    const http_request *req;
    kb_error *err;
    bool ok;
} query_check;

static enum MHD_Result check_field(void *context, enum MHD_ValueKind kind, const char *key,
                                   size_t key_size, const char *value, size_t value_size)
{
    (void)kind;
    query_check *check = context;
    kb_error *err = check->err;
    if (key_size == 0 && !value)
        return MHD_YES; /* a stray "&" */
    if (text_valid_utf8_length(key, key_size) != key_size ||
        (value && text_valid_utf8_length(value, value_size) != value_size))
        check->ok = error_set(err, ERROR_INVALID, "%s: must be UTF-8 text without NUL", key);
    else if (!check_among(key, check->req->route->query, "query field", err))
        check->ok = false;
    else if (!value)
        check->ok = error_set(err, ERROR_INVALID, "%s: needs a value", key);
    else if (request_query(check->req, key) != value)
        check->ok = error_set(err, ERROR_INVALID, "%s: is given more than once", key);
    return check->ok ? MHD_YES : MHD_NO;
}

bool request_check_query(const http_request *req, kb_error *err)
{
    query_check check = {.req = req, .err = err, .ok = true};
    if (!text_equal(req->route->query, "*"))
        MHD_get_connection_values_n(req->connection, MHD_GET_ARGUMENT_KIND, check_field, &check);
    return check.ok;
}

bool request_integer(const http_request *req, const char *field, int64_t min, int64_t max,
                     int64_t *value, kb_error *err)
{
    const char *text = request_query(req, field);
    if (!text)
        return true;
    char *end;
    errno = 0;
    *value = strtoll(text, &end, 10);
    if (end != text && !*end && !errno && *value >= min && *value <= max)
        return true;
    if (max == INT64_MAX)
        return error_set(err, ERROR_INVALID,
                         "%s: must be a whole number of at least %" PRId64 ", got \"%s\"", field,
                         min, text);
    return error_set(err, ERROR_INVALID,
                     "%s: must be a whole number from %" PRId64 " to %" PRId64 ", got \"%s\"",
                     field, min, max, text);
}

bool request_number(const http_request *req, const char *field, double min, double max,
                    double *value, kb_error *err)
{
    const char *text = request_query(req, field);
    if (!text)
        return true;
    char *end;
    *value = strtod(text, &end);
    return (end != text && !*end && *value >= min && *value <= max) ||
           error_set(err, ERROR_INVALID, "%s: must be a number from %g to %g, got \"%s\"", field,
                     min, max, text);
}

static bool read_time(const http_request *req, const char *field, int64_t *value_ms, kb_error *err)
{
    const char *text = request_query(req, field);
    return !text || iso_time_parse(text, value_ms, err) || error_prefix(err, "%s", field);
}

bool request_span(const http_request *req, int64_t *from_ms, int64_t *to_ms, kb_error *err)
{
    enum { DAY_MS = 24 * 60 * 60 * 1000 };
    *from_ms = INT64_MIN;
    *to_ms = INT64_MAX;
    if (!read_time(req, "from", from_ms, err) || !read_time(req, "to", to_ms, err))
        return false;
    const char *to = request_query(req, "to");
    if (to && !strpbrk(to, ":Tt"))
        *to_ms += DAY_MS - 1; /* a date means all of that day */
    return *from_ms <= *to_ms || error_set(err, ERROR_INVALID, "from: is after \"to\"");
}

bool request_period(const http_request *req, store_period *period, kb_error *err)
{
    *period = STORE_ALL_TIME;
    return request_span(req, &period->from_ms, &period->to_ms, err) &&
           read_time(req, "since", &period->since_ms, err) &&
           request_integer(req, "first_run", 1, INT64_MAX, &period->first_run, err) &&
           request_integer(req, "last_run", 1, INT64_MAX, &period->last_run, err);
}

bool request_choice(const http_request *req, const char *field, const char *choices,
                    const char **value, kb_error *err)
{
    const char *text = request_query(req, field);
    if (!text)
        return true;
    *value = text;
    return check_among(text, choices, field, err);
}

bool request_page(const http_request *req, store_page *page, kb_error *err)
{
    int64_t limit = DEFAULT_LIMIT;
    *page = (store_page){0};
    if (!request_integer(req, "limit", 1, MAX_LIMIT, &limit, err))
        return false;
    page->limit = (int)limit;
    return request_integer(req, "cursor", 1, INT64_MAX, &page->after, err) ||
           error_set(err, ERROR_INVALID, "cursor: must be the \"next\" of an earlier page");
}

bool request_wait(http_request *req, unsigned event_kinds, double seconds)
{
    req->wait_deadline_ns = req->arrived_ns + (int64_t)(seconds * 1e9);
    if (!req->may_wait || clock_monotonic_ns() >= req->wait_deadline_ns)
        return false;
    req->wait_kinds = event_kinds;
    return true;
}
