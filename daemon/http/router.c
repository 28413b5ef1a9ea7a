/* Finds the route for a request. */
#include <stdlib.h>
#include <string.h>

#include "http/exchange.h"

const http_route *const http_route_tables[] = {
#define ROUTE_TABLE(subject) subject##_routes,
#include "http/route_tables.def"
#undef ROUTE_TABLE
    NULL,
};

enum { MAX_ID_DIGITS = 18 };

static bool path_matches(const char *pattern, http_request *req)
{
    const char *path = req->path;
    while (*pattern) {
        const size_t length = strcspn(path, "/");
        if (text_starts_with(pattern, "{id}")) {
            if (length == 0 || length > MAX_ID_DIGITS || strspn(path, "0123456789") != length)
                return false;
            req->id = strtoll(path, NULL, 10);
        } else if (text_starts_with(pattern, "{name}")) {
            if (length == 0 || length >= sizeof req->name)
                return false;
            memcpy(req->name, path, length);
            req->name[length] = '\0';
        } else if (*pattern++ == *path++) {
            continue;
        } else {
            return false;
        }
        pattern = strchr(pattern, '}') + 1;
        path += length;
    }
    return *path == '\0';
}

/* `literal`, where set, is the path of the route wanted, whatever the request's is. */
static bool find_route(http_request *req, const char *literal, text_buffer *other_methods)
{
    const char *method = text_equal(req->method, "HEAD") ? "GET" : req->method;
    for (const http_route *const *table = http_route_tables; *table; table++) {
        for (const http_route *route = *table; route->path; route++) {
            if (literal ? !text_equal(route->path, literal) : !path_matches(route->path, req))
                continue;
            if (text_equal(route->method, method)) {
                req->route = route;
                return true;
            }
            text_appendf(other_methods, "%s%s", other_methods->length ? ", " : "", route->method);
        }
    }
    return false;
}

bool router_match(http_request *req, kb_error *err)
{
    text_buffer allowed = {0};
    /* The dashboard's route, "/", also takes whatever is outside the API and has none of its own.
     */
    const bool found = find_route(req, NULL, &allowed) ||
                       (!allowed.length && !text_starts_with(req->path, "/api/") &&
                        find_route(req, "/", &allowed));
    if (!found && allowed.length) {
        req->wrong_method = true;
        respond_header(req, "Allow", allowed.data);
        error_set(err, ERROR_INVALID, "%s takes %s, not %s", req->path, allowed.data, req->method);
    } else if (!found) {
        error_set(err, ERROR_NOT_FOUND, "there is no route %s", req->path);
    }
    free(allowed.data);
    return found;
}
