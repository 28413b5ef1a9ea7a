/* A Slack incoming webhook. */
#include <stdlib.h>
#include <string.h>

#include "config/secret.h"
#include "notify/destination.h"

/* Slack may split a message near 4,000 characters, and escaping can make one five times longer. */
enum { MAX_PLAIN_BYTES = 2500, MAX_ESCAPED_BYTES = 3400, MAX_ERROR_WORD_LENGTH = 60 };

static char *escape(const char *text)
{
    char fitting[MAX_PLAIN_BYTES];
    text_copy(fitting, sizeof fitting, text);
    text_buffer out = {0};
    const char *at = fitting;
    for (; *at && (out.length < MAX_ESCAPED_BYTES || (*at & 0xC0) == 0x80); at++) {
        const char *entity = *at == '&'   ? "&amp;"
                             : *at == '<' ? "&lt;"
                             : *at == '>' ? "&gt;"
                                          : NULL;
        text_append(&out, entity ? entity : at, entity ? strlen(entity) : 1);
    }
    if ((size_t)(at - fitting) < strlen(text))
        text_appendf(&out, "…");
    return text_take(&out);
}

static char *message_body(const cJSON *news)
{
    const char *link = json_string(news, "url");
    char *text = escape(json_string(news, "text"));
    cJSON *message = cJSON_CreateObject();
    if (link)
        json_set_format(message, "text", "%s\n<%s|Open in kbenchd>", text, link);
    else
        json_set_string(message, "text", text);
    char *body = json_print(message);
    cJSON_Delete(message);
    free(text);
    return body;
}

/* Slack's own errors are single words. Any other page might quote the URL. */
static const char *error_word(const transfer_reply *reply)
{
    const size_t length = strspn(reply->body, "abcdefghijklmnopqrstuvwxyz_");
    return length > 0 && length == reply->body_bytes && length <= MAX_ERROR_WORD_LENGTH
               ? reply->body
               : NULL;
}

static bool deliver(destination *to, const store_delivery *delivery, send_error *failure)
{
    char *url = secret_read(json_get(to->settings, "url"), &failure->error);
    if (!url)
        return false;
    static const char *const headers[] = {"Content-Type: application/json", NULL};
    char *body = message_body(delivery->payload);
    const transfer_request request = {"POST", url, headers, body, .body_bytes = strlen(body)};
    transfer_reply reply;
    const bool delivered =
        destination_exchange(to, request, &reply, failure) &&
        (reply.status == 200 || destination_refused(&reply, error_word(&reply), failure));
    transfer_reply_free(&reply);
    free(body);
    free(url);
    return delivered;
}

const destination_kind slack_kind = {"slack", (const char *const[]){"url", NULL},
                                     .deliver = deliver};
