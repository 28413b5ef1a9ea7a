#include "notify/destination.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/clock.h"
#include "util/iso_time.h"

enum { TIMEOUT_MS = 30000, MAX_REPLY_BYTES = 16 << 20, MAX_WAIT_S = 86400 };

static bool is_stopping(void *context)
{
    return wakeup_stopped(&((destination *)context)->wake);
}

bool destination_exchange(destination *to, transfer_request request, transfer_reply *reply,
                          send_error *failure)
{
    request.timeout_ms = TIMEOUT_MS;
    request.max_reply_bytes = MAX_REPLY_BYTES;
    request.is_cancelled = is_stopping;
    request.context = to;
    return transfer_run(&request, reply, &failure->error);
}

/* Retry-After is a number of seconds, or a date. */
static int64_t asked_wait_ms(const transfer_reply *reply)
{
    const char *header = json_string(reply->headers, "retry-after");
    if (!header)
        return 0;
    const int64_t date_ms = http_date_ms(header);
    const int64_t seconds =
        date_ms ? (date_ms - clock_epoch_ms()) / 1000 + 1 : strtoll(header, NULL, 10);
    return 1000 * (seconds < 0 ? 0 : seconds > MAX_WAIT_S ? MAX_WAIT_S : seconds);
}

bool destination_refused(const transfer_reply *reply, const char *detail, send_error *failure)
{
    const long status = reply->status;
    const bool passing = status == 408 || status == 429 || status >= 500;
    failure->wait_ms = asked_wait_ms(reply);
    return error_set(&failure->error, passing ? ERROR_UNAVAILABLE : ERROR_INVALID,
                     "HTTP %ld%s%.200s", status, detail ? ": " : "", detail ? detail : "");
}

char *destination_link(const service *svc, const char *pages, int64_t id)
{
    const char *root = svc->cfg->public_url;
    if (!root)
        return NULL;
    return text_format("%s%s#/%s/%" PRId64, root, text_ends_with(root, "/") ? "" : "/", pages, id);
}
