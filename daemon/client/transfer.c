#include "client/transfer.h"

#include <ctype.h>
#include <curl/curl.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/version.h"

enum { CONNECT_TIMEOUT_MS = 10000 };

typedef struct {
    text_buffer bytes;
    size_t limit;
} reply_sink;

static void start_curl(void)
{
    curl_global_init(CURL_GLOBAL_DEFAULT);
}

static CURL *new_handle(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start_curl);
    return alloc_checked(curl_easy_init());
}

static size_t collect(char *bytes, size_t size, size_t count, void *context)
{
    reply_sink *sink = context;
    if (sink->bytes.length + size * count > sink->limit)
        return 0;
    text_append(&sink->bytes, bytes, size * count);
    return size * count;
}

static size_t collect_header(char *bytes, size_t size, size_t count, void *headers)
{
    char *line = text_clean_utf8(bytes, size * count), *colon = strchr(line, ':');
    if (colon) {
        colon[strcspn(colon, "\r\n")] = '\0';
        *colon = '\0';
        for (char *at = line; *at; at++)
            *at = (char)tolower((unsigned char)*at);
        json_set_string(headers, line, colon + 1 + strspn(colon + 1, " \t"));
    }
    free(line);
    return size * count;
}

/* libcurl would send even these to the proxy in the environment, which has another loopback. */
static bool is_loopback(const char *url)
{
    CURLU *parsed = alloc_checked(curl_url());
    char *host = NULL;
    curl_url_set(parsed, CURLUPART_URL, url, CURLU_GUESS_SCHEME);
    curl_url_get(parsed, CURLUPART_HOST, &host, 0);
    const bool loopback =
        text_equal(host, "localhost") || text_equal(host, "127.0.0.1") || text_equal(host, "[::1]");
    curl_free(host);
    curl_url_cleanup(parsed);
    return loopback;
}

static int check_cancelled(void *request, curl_off_t to_get, curl_off_t got, curl_off_t to_send,
                           curl_off_t sent)
{
    (void)to_get, (void)got, (void)to_send, (void)sent;
    const transfer_request *asked = request;
    return asked->is_cancelled(asked->context);
}

static void set_options(CURL *curl, const transfer_request *request)
{
    curl_easy_setopt(curl, CURLOPT_URL, request->url);
    curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, request->method);
#if CURL_AT_LEAST_VERSION(7, 85, 0)
    curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "http,https");
#else
    curl_easy_setopt(curl, CURLOPT_PROTOCOLS, (long)(CURLPROTO_HTTP | CURLPROTO_HTTPS));
#endif
    curl_easy_setopt(curl, CURLOPT_USERAGENT, "kbenchd/" KBENCHD_VERSION);
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT_MS, (long)CONNECT_TIMEOUT_MS);
    curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS, (long)request->timeout_ms);
    if (request->socket_name)
        curl_easy_setopt(curl, CURLOPT_ABSTRACT_UNIX_SOCKET, request->socket_name);
    /* The wheel's libcurl knows only where the system that built it keeps certificates. */
    const char *certificates = getenv("SSL_CERT_FILE");
    if (certificates && *certificates)
        curl_easy_setopt(curl, CURLOPT_CAINFO, certificates);
    if (is_loopback(request->url))
        curl_easy_setopt(curl, CURLOPT_PROXY, "");
    if (request->is_cancelled) {
        curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, check_cancelled);
        curl_easy_setopt(curl, CURLOPT_XFERINFODATA, request);
        curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
    }
    if (request->body) {
        curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)request->body_bytes);
        curl_easy_setopt(curl, CURLOPT_POSTFIELDS, request->body);
    }
}

static bool fail_as_curl_says(CURLcode code, const transfer_request *request, kb_error *err)
{
    if (code == CURLE_WRITE_ERROR)
        return error_set(err, ERROR_TOO_LARGE, "the reply has more than %zu bytes",
                         request->max_reply_bytes);
    if (code == CURLE_URL_MALFORMAT || code == CURLE_UNSUPPORTED_PROTOCOL)
        return error_set(err, ERROR_INVALID, "this is not an http or https URL");
    return error_set(err, ERROR_UNAVAILABLE, "%s", curl_easy_strerror(code));
}

bool transfer_run(const transfer_request *request, transfer_reply *reply, kb_error *err)
{
    *reply = (transfer_reply){0};
    for (const char *const *header = request->headers; header && *header; header++) {
        if (strpbrk(*header, "\r\n"))
            return error_set(err, ERROR_INVALID, "the value for %.*s has a line break in it",
                             (int)strcspn(*header, ":"), *header);
    }
    CURL *curl = new_handle();
    struct curl_slist *headers = NULL;
    for (const char *const *header = request->headers; header && *header; header++)
        headers = alloc_checked(curl_slist_append(headers, *header));
    reply_sink sink = {.limit = request->max_reply_bytes};
    reply->headers = cJSON_CreateObject();
    set_options(curl, request);
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, collect);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, &sink);
    curl_easy_setopt(curl, CURLOPT_HEADERFUNCTION, collect_header);
    curl_easy_setopt(curl, CURLOPT_HEADERDATA, reply->headers);
    const CURLcode code = curl_easy_perform(curl);
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &reply->status);
    curl_easy_cleanup(curl);
    curl_slist_free_all(headers);
    reply->body_bytes = sink.bytes.length;
    reply->body = text_take(&sink.bytes);
    if (code == CURLE_OK)
        return true;
    transfer_reply_free(reply);
    return fail_as_curl_says(code, request, err);
}

void transfer_reply_free(transfer_reply *reply)
{
    free(reply->body);
    cJSON_Delete(reply->headers);
    *reply = (transfer_reply){0};
}

char *transfer_escape(const char *text)
{
    CURL *curl = new_handle();
    char *escaped = alloc_checked(curl_easy_escape(curl, text, 0));
    char *copy = text_dup(escaped);
    curl_free(escaped);
    curl_easy_cleanup(curl);
    return copy;
}
