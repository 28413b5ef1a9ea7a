#include "queue/scheduler.h"

#include <inttypes.h>
#include <stdlib.h>
#include <time.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/text.h"
#include "queue/request.h"
#include "queue/submit.h"
#include "store/runs/run_log.h"
#include "store/runs/schedules.h"
#include "util/cron.h"
#include "util/iso_time.h"
#include "util/log.h"
#include "util/thread.h"
#include "util/wakeup.h"

/* Sleep is capped, since the monotonic clock ignores suspension and changes of the wall clock. */
enum { MAX_SLEEP_MS = 15 * 60 * 1000, RETRY_MS = 30 * 1000 };

typedef struct {
    const config_schedule *configured;
    run_request request;
    cron_spec spec;
    cron_zone zone;
    hex_text key;
    int64_t handled_ms, due_ms;
} scheduler_entry;

struct scheduler {
    const service *svc;
    scheduler_entry *entries;
    size_t count;
    wakeup wake;
    pthread_t thread;
    bool started;
};

static bool read_entry(scheduler_entry *entry, const jsonc *doc, const config_schedule *schedule,
                       kb_error *err)
{
    entry->configured = schedule;
    entry->request = run_request_read(schedule->request);
    if (!cron_parse(schedule->cron, &entry->spec, err))
        return jsonc_locate(doc, json_get(schedule->node, "cron"), err);
    if (!cron_parse_zone(schedule->time_zone, &entry->zone, err))
        return jsonc_locate(doc, json_get(schedule->node, "time_zone"), err);
    if (!run_request_check(NULL, schedule->request, err))
        return jsonc_locate(doc, schedule->node, err);
    char *name = text_format("%s\n%d\n%s", schedule->cron, (int)entry->zone,
                             run_request_digest(schedule->request).text);
    entry->key = digest_text(name);
    free(name);
    return true;
}

scheduler *scheduler_new(const service *svc, kb_error *err)
{
    tzset();
    scheduler *table = alloc_zeroed(1, sizeof *table);
    table->svc = svc;
    table->count = svc->cfg->schedule_count;
    table->entries = alloc_zeroed(table->count + 1, sizeof *table->entries);
    wakeup_init(&table->wake);
    for (size_t i = 0; i < table->count; i++) {
        if (!read_entry(&table->entries[i], svc->cfg->doc, &svc->cfg->schedules[i], err)) {
            scheduler_free(table);
            return NULL;
        }
    }
    return table;
}

/* Stores the run and the schedule's progress in one transaction, so a crash leaves both or neither.
 */
static bool fire(const service *svc, const scheduler_entry *entry, int64_t now_ms, kb_error *err)
{
    const run_submission submission = {.request = entry->request, .source = "schedule"};
    kb_error refusal;
    run_plan *plan = run_plan_new(svc, &entry->request, &refusal);
    int64_t run = 0;
    store_tx *tx = store_write(svc->db);
    const int64_t open_run = store_schedule_get(tx, entry->key.text).open_run;
    if (open_run)
        store_log_line(tx, open_run, "its schedule was due again, and that run was skipped");
    else if (plan)
        run = run_enqueue(tx, &submission, plan);
    else
        run = run_record_failure(tx, &submission, refusal.message);
    store_schedule_put(tx, entry->key.text, now_ms, run);
    const bool stored = store_end(tx, err);
    run_plan_free(plan);
    if (stored && run) {
        log_info("run %" PRId64 ": %s, by schedule", run, entry->configured->suite);
        run_announce(svc, run);
    }
    return stored;
}

static void set_handled(scheduler_entry *entry, int64_t time_ms)
{
    entry->handled_ms = time_ms;
    entry->due_ms = cron_next_ms(&entry->spec, entry->zone, time_ms);
}

/* Gives how long to sleep afterwards. */
static int64_t fire_all_due(scheduler *table)
{
    int64_t sleep_ms = MAX_SLEEP_MS;
    for (size_t i = 0; i < table->count; i++) {
        scheduler_entry *entry = &table->entries[i];
        const int64_t now_ms = clock_epoch_ms();
        kb_error err;
        if (entry->handled_ms > iso_time_max_plausible_ms()) /* the clock has been corrected */
            set_handled(entry, now_ms);
        if (entry->due_ms <= now_ms) {
            if (fire(table->svc, entry, now_ms, &err))
                set_handled(entry, now_ms);
            else
                log_error("the schedule of %s: %s", entry->configured->suite, err.message);
        }
        const int64_t left_ms = entry->due_ms > now_ms ? entry->due_ms - now_ms : RETRY_MS;
        if (left_ms < sleep_ms)
            sleep_ms = left_ms;
    }
    return sleep_ms;
}

static void *keep_time(void *context)
{
    scheduler *table = context;
    while (wakeup_wait(&table->wake, fire_all_due(table)))
        continue;
    return NULL;
}

static bool load_due_times(scheduler *table, kb_error *err)
{
    cJSON *keys = cJSON_CreateArray();
    store_tx *tx = store_write(table->svc->db);
    for (size_t i = 0; i < table->count; i++) {
        scheduler_entry *entry = &table->entries[i];
        int64_t handled_ms = store_schedule_get(tx, entry->key.text).handled_time_ms;
        if (!handled_ms || handled_ms > iso_time_max_plausible_ms()) {
            handled_ms = clock_epoch_ms();
            store_schedule_put(tx, entry->key.text, handled_ms, 0);
        }
        set_handled(entry, handled_ms);
        json_append_string(keys, entry->key.text);
    }
    store_schedules_keep_only(tx, keys);
    cJSON_Delete(keys);
    return store_end(tx, err);
}

/* Only a warning, since the suite can be fixed while the service runs. */
static void warn_of_unplannable(const scheduler *table)
{
    for (size_t i = 0; i < table->count; i++) {
        const config_schedule *schedule = table->entries[i].configured;
        kb_error err;
        run_plan *plan = run_plan_new(table->svc, &table->entries[i].request, &err);
        if (!plan)
            log_warning("the schedule of %s will fail: %s", schedule->suite, err.message);
        run_plan_free(plan);
    }
}

bool scheduler_start(scheduler *table, kb_error *err)
{
    if (!load_due_times(table, err))
        return false;
    if (table->count == 0)
        return true;
    warn_of_unplannable(table);
    fire_all_due(table);
    table->started = thread_start(&table->thread, keep_time, table, err);
    return table->started;
}

void scheduler_free(scheduler *table)
{
    if (!table)
        return;
    wakeup_stop(&table->wake);
    if (table->started)
        pthread_join(table->thread, NULL);
    wakeup_destroy(&table->wake);
    free(table->entries);
    free(table);
}

static cJSON *describe_times(const scheduler_entry *entry)
{
    const int64_t next_ms = cron_next_ms(&entry->spec, entry->zone, clock_epoch_ms());
    cJSON *schedule = cJSON_CreateObject();
    json_set_string(schedule, "cron", entry->configured->cron);
    json_set_string(schedule, "time_zone", entry->zone == CRON_UTC ? "UTC" : "local");
    json_set_string(schedule, "next_time", iso_time_format(next_ms).text);
    return schedule;
}

static cJSON *devices_that_could_run(const device_list *devices, const run_request *request)
{
    cJSON *ids = cJSON_CreateArray();
    size_t count = 0;
    device_choice *chosen = device_select(devices, request->device, &count, &(kb_error){0});
    for (const device_info *dev = devices->items; dev < devices->items + devices->count; dev++) {
        bool could = false;
        for (size_t i = 0; chosen && i < count; i++)
            could |= device_may_take(dev, &chosen[i]);
        if (could)
            json_append_string(ids, dev->id);
    }
    free(chosen);
    return ids;
}

cJSON *scheduler_list(const scheduler *table)
{
    cJSON *schedules = cJSON_CreateArray();
    for (size_t i = 0; i < table->count; i++) {
        const run_request *request = &table->entries[i].request;
        cJSON *schedule = json_append(schedules, describe_times(&table->entries[i]));
        json_set_string(schedule, "project", request->builtin ? BUILTIN_PROJECT : request->project);
        json_set_string(schedule, "suite", table->entries[i].configured->suite);
        json_set(schedule, "devices", devices_that_could_run(table->svc->devices, request));
        json_set(schedule, "request", json_copy(request->detail));
    }
    return schedules;
}

cJSON *scheduler_describe(const scheduler *table, const char *suite_name)
{
    cJSON *schedules = cJSON_CreateArray();
    for (size_t i = 0; i < table->count; i++) {
        const scheduler_entry *entry = &table->entries[i];
        if (text_equal(entry->configured->suite, suite_name) && entry->request.builtin)
            json_append(schedules, describe_times(entry));
    }
    return schedules;
}
