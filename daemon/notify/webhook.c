/* Any server that takes the news as JSON, signed as GitHub signs its webhooks. */
#include <stdlib.h>
#include <string.h>

#include "config/secret.h"
#include "notify/destination.h"
#include "util/digest.h"

static bool post(destination *to, const char *url, const char *secret,
                 const store_delivery *delivery, send_error *failure)
{
    /* The id is inside what is signed, so a receiver can refuse a replay. */
    json_set_string(delivery->payload, "id", delivery->uuid);
    char *body = json_print(delivery->payload);
    char *signature = text_format("X-Kbenchd-Signature-256: sha256=%s",
                                  digest_sign(secret, body, strlen(body)).text);
    const char *const headers[] = {"Content-Type: application/json", signature, NULL};
    const transfer_request request = {"POST", url, headers, body, .body_bytes = strlen(body)};
    transfer_reply reply;
    const bool delivered = destination_exchange(to, request, &reply, failure) &&
                           (reply.status / 100 == 2 || destination_refused(&reply, NULL, failure));
    transfer_reply_free(&reply);
    free(signature);
    free(body);
    return delivered;
}

static bool deliver(destination *to, const store_delivery *delivery, send_error *failure)
{
    const cJSON *named = json_get(to->settings, "url");
    char *url =
        cJSON_IsString(named) ? text_dup(named->valuestring) : secret_read(named, &failure->error);
    char *secret = url ? secret_read(json_get(to->settings, "secret"), &failure->error) : NULL;
    const bool delivered = secret && post(to, url, secret, delivery, failure);
    free(secret);
    free(url);
    return delivered;
}

const destination_kind webhook_kind = {"webhook", (const char *const[]){"url", "secret", NULL},
                                       .deliver = deliver};
