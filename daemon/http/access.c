/* Who is let in. */
#include <arpa/inet.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/alloc.h"
#include "http/exchange.h"

/* Other schemes are for a proxy in front, and are not ours to judge. */
static const char *bearer_secret(const http_request *req)
{
    const char *header = request_header(req, "Authorization");
    const size_t length = strlen("Bearer");
    if (!header || strncasecmp(header, "Bearer", length) != 0)
        return NULL;
    return header + length + strspn(header + length, " ");
}

/* A proxy on this machine connects from loopback, whoever its client is. */
static bool came_through_proxy(const http_request *req)
{
    static const char *const headers[] = {
        "Forwarded", "X-Forwarded-For",  "X-Forwarded-Host", "X-Forwarded-Proto", "X-Real-IP",
        "Via",       "CF-Connecting-IP", "True-Client-IP"};
    for (size_t i = 0; i < COUNT_OF(headers); i++) {
        if (request_header(req, headers[i]))
            return true;
    }
    return false;
}

bool request_has_private_reads(const http_request *req)
{
    return req->reads == READS_PRIVATE ||
           (req->reads == READS_PUBLIC_UNLESS_PROXIED && came_through_proxy(req));
}

/* A patch runs arbitrary code, so it needs its own scope. A write token, such as CI holds, cannot
 * send one. */
static bool admits(http_scope scope, const store_token *token)
{
    switch (scope) {
    case SCOPE_WRITE:
        return token->may_write;
    case SCOPE_PATCH:
        return token->may_patch;
    case SCOPE_WRITE_OR_PATCH:
        return token->may_write || token->may_patch;
    default:
        return true;
    }
}

bool access_check_token(http_request *req, store *db, kb_error *err)
{
    const char *secret = bearer_secret(req);
    if (secret) {
        store_tx *tx = store_read(db);
        const bool known = store_token_find(tx, secret, &req->token);
        if (!store_end(tx, err))
            return false;
        if (!known)
            return error_set(err, ERROR_UNAUTHORIZED, "this token is unknown or was revoked");
    }
    if (req->route->scope == SCOPE_READ && !secret && request_has_private_reads(req))
        return error_set(err, ERROR_UNAUTHORIZED,
                         "%s, so reading needs \"Authorization: Bearer "
                         "TOKEN\"; \"kbenchd token create NAME\" on its machine makes one",
                         req->reads == READS_PRIVATE
                             ? "this service is private"
                             : "this request came through a proxy and --reads is not public");
    if (admits(req->route->scope, &req->token))
        return true;
    if (req->route->scope == SCOPE_PATCH)
        return error_set(err, secret ? ERROR_FORBIDDEN : ERROR_UNAUTHORIZED,
                         "this needs a token of the scope patch; \"kbenchd token create NAME "
                         "--scope patch\" on the service's machine makes one");
    if (secret)
        return error_set(err, ERROR_FORBIDDEN, "the token \"%s\" may only read%s", req->token.name,
                         req->token.may_patch ? " and send patches" : "");
    return error_set(err, ERROR_UNAUTHORIZED,
                     "this needs \"Authorization: Bearer TOKEN\"; the first token is in the file "
                     "\"token\" in the service's data folder");
}

/* `authority` is NAME or NAME:PORT. */
static bool is_among(const char *authority, const char *const *names)
{
    const size_t length = strcspn(authority, ":");
    for (; *names; names++) {
        if (strlen(*names) == length && strncasecmp(authority, *names, length) == 0)
            return true;
    }
    return false;
}

/* A page from elsewhere can reach a loopback service by pointing its own DNS name at 127.0.0.1. The
 * name then shows in Host. This is DNS rebinding. An IP address cannot be rebound, so any is
 * accepted. */
bool access_check_host(const http_request *req, const char *const *allowed, kb_error *err)
{
    const char *header = request_header(req, "Host");
    if (!header || header[0] == '[')
        return true;
    char *name = text_format("%.*s", (int)strcspn(header, ":"), header);
    struct in_addr address;
    const bool ok = inet_pton(AF_INET, name, &address) == 1 || strcasecmp(name, "localhost") == 0 ||
                    is_among(name, allowed);
    if (!ok)
        error_set(err, ERROR_FORBIDDEN,
                  "this service is not known as \"%s\"; behind a proxy, start it with --allow-host",
                  name);
    free(name);
    return ok;
}

/* A proxy may have rewritten Host, so Sec-Fetch-Site counts too, which no page can forge. */
bool access_check_origin(const http_request *req, const char *const *allowed, kb_error *err)
{
    const char *origin = request_header(req, "Origin"), *host = request_header(req, "Host");
    if (!origin || text_equal(request_header(req, "Sec-Fetch-Site"), "same-origin"))
        return true;
    const char *scheme_end = strstr(origin, "://");
    const char *authority = scheme_end ? scheme_end + strlen("://") : NULL;
    if (authority && ((host && strcasecmp(authority, host) == 0) || is_among(authority, allowed)))
        return true;
    return error_set(err, ERROR_FORBIDDEN,
                     "a page from \"%s\" may not call this service; behind a proxy, start it with "
                     "--allow-host",
                     origin);
}
