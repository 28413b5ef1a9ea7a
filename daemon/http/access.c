/* Who is let in. */
#include <arpa/inet.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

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
    if (req->route->scope != SCOPE_WRITE || req->token.may_write)
        return true;
    if (secret)
        return error_set(err, ERROR_FORBIDDEN, "the token \"%s\" may only read", req->token.name);
    return error_set(err, ERROR_UNAUTHORIZED,
                     "this needs \"Authorization: Bearer TOKEN\"; the first token is in the file "
                     "\"token\" in the service's data folder");
}

/* A page from elsewhere can reach a loopback service by pointing its own DNS name at 127.0.0.1.
 * The name then shows in Host. An address cannot be pointed, so any will do. */
bool access_check_host(const http_request *req, const char *const *allowed, kb_error *err)
{
    const char *header = request_header(req, "Host");
    if (!header || header[0] == '[')
        return true;
    char *name = text_format("%.*s", (int)strcspn(header, ":"), header);
    struct in_addr address;
    bool ok = inet_pton(AF_INET, name, &address) == 1 || strcasecmp(name, "localhost") == 0;
    for (; !ok && *allowed; allowed++)
        ok = strcasecmp(name, *allowed) == 0;
    if (!ok)
        error_set(err, ERROR_FORBIDDEN,
                  "this service is not known as \"%s\"; behind a proxy, start it with --allow-host",
                  name);
    free(name);
    return ok;
}
