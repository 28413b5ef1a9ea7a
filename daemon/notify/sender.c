#include "notify/sender.h"

#include <inttypes.h>
#include <stdatomic.h>

#include "base/clock.h"
#include "util/log.h"

enum {
    GAP_MS = 1000, /* Slack and GitHub both ask for about one write a second */
    FIRST_BACKOFF_MS = 1000,
    MAX_DOUBLINGS = 11,
    STORE_RETRY_MS = 2000,
};
#define NEVER INT64_MAX

typedef struct {
    destination *to;
    int64_t quiet_until_ms; /* from Retry-After or a rate limit; a person's retry overrides it */
    int64_t next_write_ms, next_look_ms;
    int64_t failed_looks;
} sender;

static int64_t later(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

static int64_t back_off(sender *self, int64_t earlier_failures, const send_error *failure)
{
    const int64_t now_ms = clock_epoch_ms();
    const int64_t doublings = earlier_failures < MAX_DOUBLINGS ? earlier_failures : MAX_DOUBLINGS;
    self->quiet_until_ms = now_ms + failure->wait_ms;
    return later(self->quiet_until_ms, now_ms + ((int64_t)FIRST_BACKOFF_MS << doublings));
}

static bool look(sender *self, kb_error *err)
{
    destination *to = self->to;
    send_error failure = {0};
    const bool looked = to->kind->look(to, &failure);
    if (wakeup_stopped(&to->wake))
        return true;
    if (looked) {
        self->failed_looks = 0;
        self->next_look_ms = to->poll_ms ? clock_epoch_ms() + to->poll_ms : NEVER;
    } else {
        log_warning("%s: %s", to->name, failure.error.message);
        self->next_look_ms = back_off(self, self->failed_looks++, &failure);
    }
    store_tx *tx = store_write(to->svc->db);
    store_destination_set_problem(tx, to->name, looked ? NULL : failure.error.message);
    return store_end(tx, err);
}

static bool attempt(sender *self, const store_delivery *delivery, kb_error *err)
{
    destination *to = self->to;
    send_error failure = {0};
    const bool delivered = to->kind->deliver(to, delivery, &failure);
    if (!delivered && wakeup_stopped(&to->wake))
        return true; /* It goes again after the next start. */
    self->next_write_ms = clock_epoch_ms() + GAP_MS;
    int64_t next_ms = 0;
    if (!delivered) {
        next_ms = back_off(self, delivery->attempts, &failure);
        if (failure.error.kind != ERROR_UNAVAILABLE || clock_epoch_ms() > delivery->expiry_time_ms)
            next_ms = 0;
        log_warning("%s: delivery %" PRId64 " %s: %s", to->name, delivery->id,
                    next_ms ? "will be tried again" : "has failed", failure.error.message);
    }
    store_tx *tx = store_write(to->svc->db);
    store_delivery_attempted(tx, to->name, delivery->id, delivered ? NULL : failure.error.message,
                             next_ms);
    return store_end(tx, err);
}

/* Does at most one exchange, and sets when there may be more to do. */
static bool take_turn(sender *self, int64_t *next_ms, kb_error *err)
{
    destination *to = self->to;
    if (to->kind->tend && !to->kind->tend(to, err))
        return false;
    if (atomic_exchange(&to->nudged, false))
        self->next_look_ms = 0;
    if (atomic_exchange(&to->retry_asked, false))
        self->quiet_until_ms = 0;
    store_tx *tx = store_read(to->svc->db);
    const store_delivery delivery = store_delivery_oldest_pending(tx, to->name);
    bool ok = store_end(tx, err);

    const int64_t write_ms =
        delivery.id ? later(delivery.next_time_ms, self->next_write_ms) : NEVER;
    const bool looks_first = self->next_look_ms < write_ms;
    *next_ms = later(looks_first ? self->next_look_ms : write_ms, self->quiet_until_ms);
    if (ok && *next_ms <= clock_epoch_ms())
        ok = looks_first ? look(self, err) : attempt(self, &delivery, err);
    cJSON_Delete(delivery.payload);
    return ok;
}

void *sender_run(void *to)
{
    sender self = {.to = to};
    self.next_look_ms = self.to->kind->look ? 0 : NEVER;
    int64_t wait_ms = 0;
    do {
        kb_error err;
        int64_t next_ms = NEVER;
        if (!take_turn(&self, &next_ms, &err)) {
            log_error("%s: %s; trying again", self.to->name, err.message);
            next_ms = clock_epoch_ms() + STORE_RETRY_MS;
        }
        wait_ms = next_ms == NEVER ? WAKEUP_FOREVER : later(0, next_ms - clock_epoch_ms());
    } while (wakeup_wait(&self.to->wake, wait_ms));
    return NULL;
}
