/* destination.h: somewhere that deliveries go. Each has a thread of its own, which makes every call
 * below, so one that hangs delays no other. */
#pragma once

#include "client/transfer.h"
#include "service/service.h"
#include "store/notify/deliveries.h"
#include "util/wakeup.h"

/* How an exchange with the other side went wrong. */
typedef struct {
    kb_error error;  /* ERROR_UNAVAILABLE where trying again may help */
    int64_t wait_ms; /* the delay that the other side asks for before the next try; or 0 */
} send_error;

typedef struct destination destination;

typedef struct {
    const char *name;
    const char *const *secret_keys; /* those of its settings that name a secret; ends with NULL */
    bool (*deliver)(destination *to, const store_delivery *delivery, send_error *failure);

    /* Optional: reads from the other side, when it is time to poll or it has nudged us. */
    bool (*look)(destination *to, send_error *failure);
    /* Optional: turns changes in the store into deliveries, and talks to nobody. */
    bool (*tend)(destination *to, kb_error *err);
} destination_kind;

extern const destination_kind slack_kind, webhook_kind, github_kind;

struct destination {
    const destination_kind *kind;
    const service *svc;
    char *name;
    const cJSON *settings;
    const config_project *project; /* for GitHub */
    int64_t poll_ms;               /* 0 for never */
    bool lacks_merge_queues;       /* the log has said that GitHub refused to list them */
    wakeup wake;
    _Atomic bool nudged;
    _Atomic bool retry_asked; /* a person wants a delivery tried now */
};

/* One request, which ends early if the service stops. False only where no reply came. */
bool destination_exchange(destination *to, transfer_request request, transfer_reply *reply,
                          send_error *failure);

/* Sets the error for a status other than success, with `detail` unless that is NULL, and returns
 * false. */
bool destination_refused(const transfer_reply *reply, const char *detail, send_error *failure);

/* The dashboard's page for `id`, such as "runs"; NULL without a public_url. The caller frees it. */
char *destination_link(const service *svc, const char *pages, int64_t id);
