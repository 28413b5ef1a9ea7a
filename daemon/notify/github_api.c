#include "notify/github_api.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "config/secret.h"
#include "util/iso_time.h"

enum { MAX_REDIRECTS = 3, MAX_PAGES = 100, LIMIT_WAIT_MS = 60000, MAX_LIMIT_MS = 3600000 };

static const char *api_root(const destination *to)
{
    const char *configured = json_string(to->settings, "api_url");
    return configured ? configured : "https://api.github.com";
}

static char *url_of(const destination *to, char *path)
{
    const char *root = api_root(to);
    const int length = (int)strlen(root) - text_ends_with(root, "/");
    char *url = path[0] == '/' ? text_format("%.*s%s", length, root, path)
                               : text_format("%.*s/repos/%s/%s", length, root,
                                             json_string(to->settings, "repository"), path);
    free(path);
    return url;
}

/* The token goes nowhere but to the configured scheme, host and port. */
static bool check_own_host(const destination *to, const char *url, send_error *failure)
{
    const char *root = api_root(to), *host = strstr(root, "://") + strlen("://");
    const size_t origin = (size_t)(host - root) + strcspn(host, "/");
    return (strncmp(url, root, origin) == 0 && url[origin] == '/') ||
           error_set(&failure->error, ERROR_INVALID, "GitHub pointed to a host other than api_url");
}

static int64_t reply_time_ms(const transfer_reply *reply)
{
    const char *date = json_string(reply->headers, "date");
    const int64_t time_ms = date ? http_date_ms(date) : 0;
    return time_ms ? time_ms : clock_epoch_ms() / 1000 * 1000;
}

/* A rate limit shows as 403 or 429, and says how long to wait in one of two ways, or in none. */
static bool refuse(const transfer_reply *reply, const char *token, send_error *failure)
{
    cJSON *body = json_parse(reply->body);
    const char *message = json_string(body, "message");
    destination_refused(reply, message && !strstr(message, token) ? message : NULL, failure);
    const char *reset = json_string(reply->headers, "x-ratelimit-reset");
    const bool used_up = text_equal(json_string(reply->headers, "x-ratelimit-remaining"), "0");
    const bool limited = reply->status == 429 ||
                         (reply->status == 403 && (failure->wait_ms || used_up ||
                                                   (message && strcasestr(message, "rate limit"))));
    cJSON_Delete(body);
    if (!limited)
        return false;
    failure->error.kind = ERROR_UNAVAILABLE;
    if (failure->wait_ms)
        return false;
    const double left_ms =
        used_up && reset ? fmax(0, 1e3 * strtod(reset, NULL) - (double)reply_time_ms(reply)) : -1;
    failure->wait_ms =
        left_ms >= 0 && left_ms <= MAX_LIMIT_MS ? (int64_t)left_ms + 1000 : LIMIT_WAIT_MS;
    return false;
}

static const char *redirection(const transfer_reply *reply)
{
    const long status = reply->status;
    const bool moved = status == 301 || status == 302 || status == 307 || status == 308;
    return moved ? json_string(reply->headers, "location") : NULL;
}

/* Takes `url`. `reply` needs freeing either way. */
static bool exchange(destination *to, const char *method, char *url, const char *body,
                     transfer_reply *reply, send_error *failure)
{
    *reply = (transfer_reply){0};
    char *token = secret_read(json_get(to->settings, "token"), &failure->error);
    char *authorization = text_format("Authorization: Bearer %s", token ? token : "");
    const char *const headers[] = {authorization, "Accept: application/vnd.github+json",
                                   "X-GitHub-Api-Version: 2022-11-28",
                                   "Content-Type: application/json", NULL};
    bool ok = token != NULL;
    for (int hops = 0; ok; hops++) {
        const transfer_request request = {method, url, headers, body,
                                          .body_bytes = body ? strlen(body) : 0};
        ok = check_own_host(to, url, failure) && destination_exchange(to, request, reply, failure);
        if (!ok || !redirection(reply) || hops == MAX_REDIRECTS)
            break;
        free(url);
        url = text_dup(redirection(reply));
        transfer_reply_free(reply);
    }
    ok = ok && (reply->status / 100 == 2 || refuse(reply, token, failure));
    free(authorization);
    free(token);
    free(url);
    return ok;
}

bool github_call(destination *to, const char *method, char *path, cJSON *body, github_reply *reply,
                 send_error *failure)
{
    char *text = body ? json_print(body) : NULL;
    transfer_reply raw;
    const bool ok = exchange(to, method, url_of(to, path), text, &raw, failure);
    *reply = (github_reply){raw.status, ok ? json_parse(raw.body) : NULL, reply_time_ms(&raw)};
    transfer_reply_free(&raw);
    free(text);
    cJSON_Delete(body);
    return ok;
}

/* From a header such as: <URL>; rel="prev", <URL>; rel="next" */
static char *next_page(const transfer_reply *reply)
{
    const char *header = json_string(reply->headers, "link");
    const char *end = header ? strstr(header, ">; rel=\"next\"") : NULL;
    const char *start = end ? memrchr(header, '<', (size_t)(end - header)) : NULL;
    return start ? text_format("%.*s", (int)(end - start - 1), start + 1) : NULL;
}

static const cJSON *nested_member(const cJSON *object, const char *path)
{
    for (const char *dot; (dot = strchr(path, '.')) != NULL; path = dot + 1) {
        char *key = text_format("%.*s", (int)(dot - path), path);
        object = json_get(object, key);
        free(key);
    }
    return json_get(object, path);
}

static bool collect(const char *page, const char *const *members, cJSON *items, send_error *failure)
{
    cJSON *parsed = json_parse(page);
    const bool is_list = cJSON_IsArray(parsed);
    for (const cJSON *item = is_list ? parsed->child : NULL; item; item = item->next) {
        cJSON *kept = json_append(items, cJSON_CreateObject());
        for (const char *const *member = members; *member; member++)
            json_set(kept, *member, json_copy(nested_member(item, *member)));
    }
    cJSON_Delete(parsed);
    return is_list || error_set(&failure->error, ERROR_UNAVAILABLE, "the reply is not a list");
}

bool github_list(destination *to, char *path, const char *const *members, github_reply *reply,
                 send_error *failure)
{
    *reply = (github_reply){.body = cJSON_CreateArray()};
    char *url = url_of(to, path);
    bool ok = true;
    for (int page = 0; ok && url && page < MAX_PAGES; page++) {
        transfer_reply raw;
        ok = exchange(to, "GET", url, NULL, &raw, failure) &&
             collect(raw.body, members, reply->body, failure);
        url = ok ? next_page(&raw) : NULL;
        reply->status = raw.status;
        reply->time_ms = reply_time_ms(&raw);
        transfer_reply_free(&raw);
    }
    if (url)
        ok = error_set(&failure->error, ERROR_INVALID, "a list has more than %d pages", MAX_PAGES);
    free(url);
    if (!ok) {
        cJSON_Delete(reply->body);
        reply->body = NULL;
    }
    return ok;
}
