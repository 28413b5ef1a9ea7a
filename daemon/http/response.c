/* Building and sending a response. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "http/exchange.h"
#include "util/log.h"

/* A route may replace any of these. */
static const char *const default_headers[][2] = {
    {"Cache-Control", "no-store"},
    {"X-Content-Type-Options", "nosniff"},
    {"Referrer-Policy", "same-origin"},
    {"Content-Security-Policy", "default-src 'self'; img-src 'self' data:; object-src 'none'; "
                                "base-uri 'none'; form-action 'self'; frame-ancestors 'none'"},
};

static const struct {
    unsigned status;
    const char *code;
} error_codes[] = {
    [ERROR_NONE] = {500, "internal"},       [ERROR_INVALID] = {400, "invalid"},
    [ERROR_NOT_FOUND] = {404, "not_found"}, [ERROR_UNAUTHORIZED] = {401, "unauthorized"},
    [ERROR_FORBIDDEN] = {403, "forbidden"}, [ERROR_CONFLICT] = {409, "conflict"},
    [ERROR_TOO_LARGE] = {413, "too_large"}, [ERROR_UNAVAILABLE] = {503, "unavailable"},
    [ERROR_INTERNAL] = {500, "internal"},
};

void respond_header(http_request *req, const char *name, const char *value)
{
    json_set_string(req->headers, name, value);
}

bool response_set(http_request *req, unsigned status, const char *content_type,
                  struct MHD_Response *response)
{
    if (req->response)
        MHD_destroy_response(req->response);
    req->status = status;
    req->response = alloc_checked(response);
    respond_header(req, "Content-Type", content_type);
    return true;
}

bool respond_text(http_request *req, unsigned status, const char *content_type, char *body)
{
    return response_set(req, status, content_type,
                        MHD_create_response_from_buffer(strlen(body), body, MHD_RESPMEM_MUST_FREE));
}

bool respond_bytes(http_request *req, unsigned status, const char *content_type, const char *bytes,
                   size_t size)
{
    return response_set(
        req, status, content_type,
        MHD_create_response_from_buffer(size, (void *)bytes, MHD_RESPMEM_MUST_COPY));
}

bool respond_json(http_request *req, unsigned status, cJSON *body)
{
    char *text = json_print(body);
    cJSON_Delete(body);
    respond_text(req, status, "application/json", text_format("%s\n", text));
    free(text);
    return true;
}

bool respond_from_store(http_request *req, unsigned status, store_tx *tx, cJSON *body,
                        kb_error *err)
{
    if (store_end(tx, err))
        return respond_json(req, status, body);
    cJSON_Delete(body);
    return false;
}

void respond_error(http_request *req, const kb_error *err)
{
    const unsigned status = req->wrong_method ? 405 : error_codes[err->kind].status;
    if (status >= 500)
        log_error("%s %s: %s", req->method, req->path, err->message);
    if (status == 401)
        respond_header(req, "WWW-Authenticate", "Bearer");
    cJSON *body = cJSON_CreateObject(), *error = json_object_at(body, "error");
    json_set_string(error, "code",
                    req->wrong_method ? "method_not_allowed" : error_codes[err->kind].code);
    json_set_string(error, "message", err->message);
    respond_json(req, status, body);
}

cJSON *page_json(cJSON *items, const store_page *page)
{
    cJSON *body = cJSON_CreateObject();
    json_set(body, "items", items);
    if (page && page->next)
        json_set_format(body, "next", "%" PRId64, page->next);
    else
        json_set(body, "next", NULL);
    return body;
}

cJSON *page_json_of_all(cJSON *items, store_page *page)
{
    for (int64_t i = 0; i < page->after && items->child; i++)
        cJSON_DeleteItemFromArray(items, 0);
    cJSON *kept = cJSON_CreateArray();
    for (int i = 0; i < page->limit && items->child; i++)
        json_append(kept, cJSON_DetachItemFromArray(items, 0));
    page->next = items->child ? page->after + page->limit : 0;
    cJSON_Delete(items);
    return page_json(kept, page);
}

struct MHD_Response *response_take(http_request *req)
{
    for (size_t i = 0; i < COUNT_OF(default_headers); i++) {
        if (!json_get(req->headers, default_headers[i][0]))
            respond_header(req, default_headers[i][0], default_headers[i][1]);
    }
    const cJSON *header;
    cJSON_ArrayForEach (header, req->headers)
        MHD_add_response_header(req->response, header->string, header->valuestring);
    struct MHD_Response *response = req->response;
    req->response = NULL;
    return response;
}

enum MHD_Result response_send(http_request *req)
{
    struct MHD_Response *response = response_take(req);
    const enum MHD_Result queued = MHD_queue_response(req->connection, req->status, response);
    MHD_destroy_response(response);
    return queued;
}
