/* The dashboard's files. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "http/route.h"
#include "util/embedded.h"
#include "util/file.h"

enum { MAX_FILE_BYTES = 16 << 20 };

static const char *const content_types[][2] = {
    {".html", "text/html; charset=utf-8"}, {".js", "text/javascript; charset=utf-8"},
    {".css", "text/css; charset=utf-8"},   {".svg", "image/svg+xml"},
    {".json", "application/json"},         {".png", "image/png"},
};

static const char *content_type_of(const char *path)
{
    for (size_t i = 0; i < COUNT_OF(content_types); i++) {
        if (text_ends_with(path, content_types[i][0]))
            return content_types[i][1];
    }
    return NULL;
}

/* No segment starts with a dot, so the path stays inside the folder and off its hidden files. */
static bool is_plain_path(const char *path)
{
    const char *plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_./";
    return path[0] == '/' && path[strspn(path, plain)] == '\0' && !strstr(path, "/.");
}

static bool send_from_disk(http_request *req, const char *folder, const char *path,
                           const char *type)
{
    char *file = text_format("%s%s", folder, path);
    char *text = file_read_text(file, MAX_FILE_BYTES, &(kb_error){0});
    free(file);
    return text && respond_text(req, 200, type, text);
}

static bool send_embedded(http_request *req, const embedded_file *file, const char *type)
{
    char etag[40];
    snprintf(etag, sizeof etag, "\"%08" PRIx32 "-%zx\"", file->checksum, file->size);
    respond_header(req, "ETag", etag);
    respond_header(req, "Cache-Control", "no-cache");
    const char *known = request_header(req, "If-None-Match");
    /* libmicrohttpd leaves out the body of a 304, and announces the right length. */
    return respond_bytes(req, known && strstr(known, etag) ? 304 : 200, type, file->data,
                         file->size);
}

static bool get_file(const http_api *api, http_request *req, kb_error *err)
{
    const char *path = text_equal(request_path(req), "/") ? "/index.html" : request_path(req);
    const char *type = content_type_of(path);
    /* What the folder lacks, as it does uPlot, still comes from the binary. */
    if (type && api->web_folder && is_plain_path(path) &&
        send_from_disk(req, api->web_folder, path, type))
        return true;
    for (const embedded_file *file = embedded_web_files; file->name; file++) {
        if (text_equal(file->name, path))
            return send_embedded(req, file, type ? type : "application/octet-stream");
    }
    return error_set(err, ERROR_NOT_FOUND, "there is no page or route %s", path);
}

const http_route web_routes[] = {
    {"GET", "/", get_file, SCOPE_PUBLIC, "The dashboard and its files", .query = "*"},
    {0},
};
