#include "config/integrations.h"

#include <string.h>

#include "base/text.h"
#include "config/request_fields.h"
#include "config/secret.h"
#include "util/names.h"
#include "util/quantity.h"

enum { MAX_NOTIFICATIONS = 32, MAX_URL_BYTES = 400, MIN_POLL_MS = 1000 };

/* Any type gets past the table, so that secret_check() can say what to write instead. */
#define SECRET_TYPES (JSONC_OBJECT | JSONC_STRING)

bool config_check_url(const jsonc *doc, const cJSON *node, kb_error *err)
{
    if (!node)
        return true;
    const char *url = node->valuestring;
    const bool is_web = text_starts_with(url, "https://") || text_starts_with(url, "http://");
    return (is_web && strlen(url) <= MAX_URL_BYTES && !strpbrk(url, "@?#<>|() \t\n")) ||
           jsonc_error(doc, node, err,
                       "must be an http or https URL of up to %d bytes, with no credentials, "
                       "query or fragment",
                       MAX_URL_BYTES);
}

static bool is_owner_and_name(const char *text)
{
    static const char allowed[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.-";
    const size_t owner = strspn(text, allowed);
    const char *name = text + owner + (text[owner] == '/');
    return owner > 0 && text[0] != '.' && text[owner] == '/' && name[strspn(name, ".")] &&
           !name[strspn(name, allowed)];
}

static bool check_poll(const jsonc *doc, const cJSON *github, kb_error *err)
{
    const cJSON *poll = json_get(github, "poll");
    int64_t poll_ms = GITHUB_DEFAULT_POLL_MS;
    if (cJSON_IsString(poll) && !quantity_parse_duration(poll->valuestring, &poll_ms, err))
        return jsonc_locate(doc, poll, err);
    if (poll_ms < MIN_POLL_MS)
        return jsonc_error(doc, poll, err, "must be at least 1s");
    return !cJSON_IsFalse(poll) || json_get(github, "webhook_secret") ||
           jsonc_error(doc, poll, err, "without polling it needs a webhook_secret");
}

bool config_check_github(const jsonc *doc, const cJSON *node, kb_error *err)
{
    static const jsonc_field fields[] = {
        {"repository", JSONC_STRING, true},
        {"token", SECRET_TYPES, true},
        {"webhook_secret", SECRET_TYPES, false},
        {"api_url", JSONC_STRING, false},
        {"poll", JSONC_STRING | JSONC_BOOL, false},
        {"context", JSONC_STRING, false},
        REQUEST_WORK_FIELDS,
        {0},
    };
    if (!node)
        return true;
    if (!jsonc_check_object(doc, node, fields, err))
        return false;
    const cJSON *repository = json_get(node, "repository"), *context = json_get(node, "context");
    if (!is_owner_and_name(repository->valuestring))
        return jsonc_error(doc, repository, err, "must be OWNER/NAME");
    if (context && !name_check(context->valuestring, err))
        return jsonc_locate(doc, context, err);
    return secret_check(doc, json_get(node, "token"), err) &&
           secret_check(doc, json_get(node, "webhook_secret"), err) &&
           config_check_url(doc, json_get(node, "api_url"), err) && check_poll(doc, node, err);
}

int64_t config_github_poll_ms(const cJSON *github)
{
    int64_t poll_ms = json_bool(github, "poll", true) ? GITHUB_DEFAULT_POLL_MS : 0;
    if (json_string(github, "poll"))
        quantity_parse_duration(json_string(github, "poll"), &poll_ms, &(kb_error){0});
    return poll_ms;
}

static bool check_filters(const jsonc *doc, const cJSON *node, kb_error *err)
{
    static const char *const topics[] = {"regression", "improvement", "broken", "missing",
                                         "accuracy",   "failed_run",  NULL};
    const cJSON *about = json_get(node, "about"), *names = json_get(node, "projects"), *item;
    if ((about && !about->child) || (names && !names->child))
        return jsonc_error(doc, about && !about->child ? about : names, err,
                           "is empty, so nothing would be sent; leave it out for all");
    cJSON_ArrayForEach (item, about)
        if (!jsonc_check_choice(doc, item, "topic", topics, err))
            return false;
    cJSON_ArrayForEach (item, names)
        if (!name_check(item->valuestring, err))
            return jsonc_locate(doc, item, err);
    return true;
}

static bool check_notification(const jsonc *doc, const cJSON *node, kb_error *err)
{
    static const char *const kinds[] = {"slack", "webhook", NULL};
    static const jsonc_field fields[] = {
        {"name", JSONC_STRING, true},
        {"kind", JSONC_STRING, true},
        {"url", SECRET_TYPES, true},
        {"secret", SECRET_TYPES, false},
        {"about", JSONC_STRINGS, false},
        {"projects", JSONC_STRINGS, false},
        {0},
    };
    if (!jsonc_check_object(doc, node, fields, err) ||
        !jsonc_check_choice(doc, json_get(node, "kind"), "kind", kinds, err))
        return false;
    if (!name_check(json_string(node, "name"), err))
        return jsonc_locate(doc, json_get(node, "name"), err);
    const cJSON *url = json_get(node, "url"), *secret = json_get(node, "secret");
    const bool slack = text_equal(json_string(node, "kind"), "slack");
    if (slack && secret)
        return jsonc_error(doc, secret, err, "Slack takes none: its URL is the secret");
    if (!slack && !secret)
        return jsonc_error(doc, node, err, "a webhook needs a \"secret\" to sign with");
    const bool url_is_plain = !slack && cJSON_IsString(url);
    return (url_is_plain ? config_check_url(doc, url, err) : secret_check(doc, url, err)) &&
           secret_check(doc, secret, err) && check_filters(doc, node, err);
}

bool config_check_notifications(const jsonc *doc, const cJSON *list, kb_error *err)
{
    if (cJSON_GetArraySize(list) > MAX_NOTIFICATIONS)
        return jsonc_error(doc, list, err, "the limit is %d notifications", MAX_NOTIFICATIONS);
    const cJSON *node;
    cJSON_ArrayForEach (node, list) {
        if (!check_notification(doc, node, err))
            return false;
        for (const cJSON *earlier = list->child; earlier != node; earlier = earlier->next)
            if (text_equal(json_string(earlier, "name"), json_string(node, "name")))
                return jsonc_error(doc, json_get(node, "name"), err, "\"%s\" is used twice",
                                   json_string(node, "name"));
    }
    return true;
}
