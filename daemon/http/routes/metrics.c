/* Prometheus metrics. A label's values are fixed words or come from the configuration, never from
 * a request or an import. Every combination is written, so that one at zero is 0 and not absent. */
#include <math.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/version.h"
#include "http/route.h"
#include "queue/availability.h"
#include "store/alerts/history.h"
#include "store/runs/metrics.h"
#include "util/build_info.h"
#include "util/exposition.h"

typedef struct {
    const char *field, *name, *help;
} field_metric;

static void write_single(exposition *out, const char *name, const char *help, double value)
{
    exposition_gauge(out, name, help);
    exposition_write(out, value, NULL);
}

/* The sum of a field over the rows with this state and kind; NULL matches any. */
static double total(const cJSON *rows, const char *field, const char *state, const char *kind)
{
    double sum = 0;
    const cJSON *row;
    cJSON_ArrayForEach (row, rows) {
        if ((!state || text_equal(json_string(row, "state"), state)) &&
            (!kind || text_equal(json_string(row, "kind"), kind)))
            sum += json_number(row, field, 0);
    }
    return sum;
}

static void write_queue(exposition *out, store_tx *tx)
{
    cJSON *jobs = store_metrics_open_jobs(tx);
    exposition_gauge(out, "kbenchd_jobs", "Jobs that have not ended.");
    exposition_sample(out, total(jobs, "value", "queued", NULL), "state", "queued");
    exposition_sample(out, total(jobs, "value", "running", NULL), "state", "running");
    write_single(out, "kbenchd_queue_cases", "Cases of those jobs that have no result yet.",
                 total(jobs, "cases", NULL, NULL));
    write_single(out, "kbenchd_queue_oldest_job_age_seconds",
                 "Time since the oldest waiting job was asked for; 0 if none waits.",
                 total(jobs, "waited_s", "queued", NULL));
    cJSON_Delete(jobs);
}

static void write_runs(exposition *out, store_tx *tx)
{
    static const char *const states[] = {"queued", "running", "done", "failed", "cancelled"};
    static const char *const outcomes[] = {"good", "failed", "error", "skipped"};
    cJSON *runs = store_metrics_runs(tx);
    exposition_gauge(out, "kbenchd_runs", "Stored runs, imported ones too.");
    for (size_t i = 0; i < COUNT_OF(states); i++)
        exposition_sample(out, total(runs, "value", states[i], NULL), "state", states[i]);
    exposition_gauge(out, "kbenchd_results", "Stored results; failed means a failed verdict.");
    for (size_t i = 0; i < COUNT_OF(outcomes); i++)
        exposition_sample(out, total(runs, outcomes[i], NULL, NULL), "outcome", outcomes[i]);
    cJSON_Delete(runs);
}

static void write_alerts(exposition *out, store_tx *tx)
{
    static const char *const kinds[] = {"regression", "improvement", "broken", "missing",
                                        "accuracy"};
    static const char *const states[] = {"open", "acknowledged", "expected", "invalid", "resolved"};
    cJSON *alerts = store_metrics_alerts(tx);
    exposition_gauge(out, "kbenchd_alerts", "Alerts about changes in history.");
    for (size_t k = 0; k < COUNT_OF(kinds); k++) {
        for (size_t s = 0; s < COUNT_OF(states); s++)
            exposition_sample(out, total(alerts, "value", states[s], kinds[k]), "kind", kinds[k],
                              "state", states[s]);
    }
    write_single(out, "kbenchd_analysis_pending", "Above 0 while results await change detection.",
                 (double)store_analysis_pending(tx));
    cJSON_Delete(alerts);
}

static void write_device_states(exposition *out, const cJSON *devices)
{
    static const char *const states[] = {"idle", "running", "held", "off_hours", "busy"};
    const cJSON *dev;
    exposition_gauge(out, "kbenchd_device_info", "A device's kind and model.");
    cJSON_ArrayForEach (dev, devices)
        exposition_sample(out, 1, "device", json_string(dev, "id"), "kind",
                          json_string(dev, "kind"), "model", json_string(dev, "model"));
    exposition_gauge(out, "kbenchd_device_usable", "0 for a device that cannot be used.");
    cJSON_ArrayForEach (dev, devices)
        exposition_sample(out, !json_get(dev, "problem"), "device", json_string(dev, "id"));
    exposition_gauge(out, "kbenchd_device_state", "1 for the state that the device is in.");
    cJSON_ArrayForEach (dev, devices) {
        for (size_t i = 0; i < COUNT_OF(states); i++)
            exposition_sample(out, text_equal(json_string(dev, "state"), states[i]), "device",
                              json_string(dev, "id"), "state", states[i]);
    }
}

static void write_devices(exposition *out, store_tx *tx, const device_list *list)
{
    static const field_metric metrics[] = {
        {"queue", "kbenchd_device_queued_jobs", "Waiting jobs that the device could take."},
        {"total_bytes", "kbenchd_device_memory_bytes", "The device's memory."},
        {"free_bytes", "kbenchd_device_memory_free_bytes", "The device's free memory."},
    };
    cJSON *devices = cJSON_CreateArray();
    for (size_t i = 0; i < list->count; i++)
        json_append(devices, availability_describe_device(tx, &list->items[i]));
    if (store_ok(tx))
        write_device_states(out, devices);
    for (const field_metric *metric = metrics; metric < metrics + COUNT_OF(metrics); metric++) {
        exposition_gauge(out, metric->name, metric->help);
        const cJSON *dev;
        cJSON_ArrayForEach (dev, devices)
            exposition_sample(out, json_number(dev, metric->field, NAN), "device",
                              json_string(dev, "id"));
    }
    cJSON_Delete(devices);
}

/* One member for each suite, however many schedules name it. */
static cJSON *tally_schedules(store_tx *tx, const scheduler *table)
{
    cJSON *schedules = scheduler_list(table), *suites = cJSON_CreateObject();
    const cJSON *schedule;
    cJSON_ArrayForEach (schedule, schedules) {
        const char *project = json_string(schedule, "project");
        const char *suite = json_string(schedule, "suite");
        char *key = text_format("%s\n%s", project, suite);
        cJSON *tally = store_metrics_scheduled(tx, project, suite);
        if (tally) {
            json_set_string(tally, "project", project);
            json_set_string(tally, "suite", suite);
            json_set(suites, key, tally);
        }
        free(key);
    }
    cJSON_Delete(schedules);
    return suites;
}

static void write_schedules(exposition *out, store_tx *tx, const scheduler *table)
{
    static const field_metric metrics[] = {
        {"done_s", "kbenchd_schedule_last_done_timestamp_seconds",
         "When a scheduled run of the suite last ended as done."},
        {"failed", "kbenchd_schedule_last_run_failed",
         "1 if the suite's last scheduled run failed."},
        {"bad", "kbenchd_schedule_last_run_bad_results",
         "Errors and failed verdicts in the suite's last scheduled run."},
    };
    cJSON *suites = tally_schedules(tx, table);
    for (const field_metric *metric = metrics; metric < metrics + COUNT_OF(metrics); metric++) {
        exposition_gauge(out, metric->name, metric->help);
        const cJSON *suite;
        cJSON_ArrayForEach (suite, suites)
            exposition_sample(out, json_number(suite, metric->field, NAN), "project",
                              json_string(suite, "project"), "suite", json_string(suite, "suite"));
    }
    cJSON_Delete(suites);
}

static void write_deliveries(exposition *out, store_tx *tx, const notifier *notifications)
{
    static const char *const states[] = {"pending", "failed"};
    cJSON *destinations = notifier_describe_destinations(notifications, tx);
    const cJSON *to;
    exposition_gauge(out, "kbenchd_deliveries", "Deliveries that are waiting, or have failed.");
    cJSON_ArrayForEach (to, destinations) {
        for (size_t i = 0; i < COUNT_OF(states); i++)
            exposition_sample(out, json_number(to, states[i], 0), "destination",
                              json_string(to, "name"), "state", states[i]);
    }
    exposition_gauge(out, "kbenchd_destination_working",
                     "0 while requests to the destination fail.");
    cJSON_ArrayForEach (to, destinations)
        exposition_sample(out, !json_get(to, "problem"), "destination", json_string(to, "name"));
    cJSON_Delete(destinations);
}

static bool get_metrics(const http_api *api, http_request *req, kb_error *err)
{
    exposition out = {0};
    exposition_gauge(&out, "kbenchd_build_info", "The service's version and commit.");
    exposition_sample(&out, 1, "version", KBENCHD_VERSION, "commit", this_build.commit);
    write_single(&out, "kbenchd_event_streams", "Open streams of server-sent events.",
                 feed_followers(api->feed));
    store_tx *tx = store_read(api->svc->db);
    write_single(&out, "kbenchd_database_bytes",
                 "The database's size, without its write-ahead log.", (double)store_size_bytes(tx));
    write_queue(&out, tx);
    write_runs(&out, tx);
    write_schedules(&out, tx, api->schedules);
    write_devices(&out, tx, api->svc->devices);
    write_alerts(&out, tx);
    write_deliveries(&out, tx, api->notifications);
    if (store_end(tx, err))
        return respond_text(req, 200, EXPOSITION_CONTENT_TYPE, text_take(&out.text));
    free(out.text.data);
    return false;
}

const http_route metrics_routes[] = {
    {"GET", "/metrics", get_metrics, SCOPE_READ, "Read metrics for Prometheus", .query = ""},
    {0},
};
