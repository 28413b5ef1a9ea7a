#include "service/retention.h"

#include "base/clock.h"
#include "store/runs/retention.h"
#include "util/log.h"

enum { PERIOD_MS = 60 * 60 * 1000, TRANSACTION_NS = 50 * 1000 * 1000 };

static void sweep(service_thread *s, const char *setting, int64_t keep_ms,
                  bool (*expire)(store_tx *tx, store_expiry *expiry))
{
    store_expiry expiry = {.ended_before_ms = clock_epoch_ms() - keep_ms};
    for (bool more = keep_ms > 0; more && !wakeup_stopped(&s->wake);) {
        kb_error err;
        store_tx *tx = store_write(s->svc->db);
        const int64_t due_ns = clock_monotonic_ns() + TRANSACTION_NS;
        do
            more = expire(tx, &expiry);
        while (more && clock_monotonic_ns() < due_ns);
        if (!store_end(tx, &err)) {
            log_error("%s: %s; trying again in an hour", setting, err.message);
            return;
        }
    }
}

static void *sweep_hourly(void *context)
{
    service_thread *s = context;
    const config *cfg = s->svc->cfg;
    do {
        sweep(s, "keep_logs", cfg->keep_logs_ms, store_expire_log);
        sweep(s, "keep_distributions", cfg->keep_distributions_ms, store_expire_distributions);
        sweep(s, "keep_code", cfg->keep_code_ms, store_expire_code);
    } while ((cfg->keep_logs_ms || cfg->keep_distributions_ms || cfg->keep_code_ms) &&
             wakeup_wait(&s->wake, PERIOD_MS));
    return NULL;
}

service_thread *retention_start(const service *svc, kb_error *err)
{
    return service_thread_start(svc, sweep_hourly, 0, NULL, err);
}
