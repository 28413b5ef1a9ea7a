/* Takes each regression of a project through its investigation. A step and the run that it asks for
 * are stored together, so a restart neither repeats nor loses one. */
#include "schedule/investigation.h"
#include "schedule/stagehand.h"
#include "schedule/submit.h"
#include "store/investigations.h"

/* False where the store fails. */
static bool decide(stagehand *hand, const cJSON *due, const investigation *inv)
{
    if (!json_integer(due, "wanted", 0)) {
        investigation_end(inv, "dropped", "The alert was closed first.");
        return true;
    }
    const int64_t run = json_integer(due, "run", 0);
    store_tx *tx = store_read(hand->svc->db);
    if (!inv->search->child) {
        cJSON *subjects = store_investigation_subjects(tx, json_integer(due, "alert", 0));
        investigation_begin(inv, subjects);
        cJSON_Delete(subjects);
        return stagehand_commit(hand, tx, 0);
    }
    stored_comparison last_run = compare_paired_run(tx, run);
    const bool ok = stagehand_commit(hand, tx, 0);
    if (ok)
        investigation_learn(inv, &last_run);
    stored_comparison_free(&last_run);
    return ok;
}

/* On the very device that showed the regression, while the service has it. */
static cJSON *request_for(const stagehand *hand, const cJSON *search)
{
    const cJSON *next = json_get(search, "next");
    const char *id = json_string(search, "device_id");
    cJSON *request = cJSON_CreateObject();
    json_set_string(request, "project", hand->home.project->name);
    json_set_string(request, "suite", json_string(search, "suite"));
    json_set_string(request, "device",
                    id && device_find(hand->svc->devices, id) ? id : json_string(search, "device"));
    json_set_string(request, "commit", json_string(next, "commit"));
    json_set_string(request, "base", json_string(next, "base"));
    return request;
}

static bool save_and_queue(stagehand *hand, const cJSON *due, const investigation *inv)
{
    kb_error err;
    const cJSON *next = json_get(inv->search, "next");
    cJSON *request = json_get(inv->finding, "outcome") ? NULL : request_for(hand, inv->search);
    run_plan *plan = request ? run_plan_new(hand->svc, request, &err) : NULL;
    if (request && !plan)
        investigation_end(inv, "failed", "It cannot be measured: %s.", err.message);
    const run_submission submission = {.request = request,
                                       .source = "alert",
                                       .purpose = json_string(next, "purpose"),
                                       .only = json_get(next, "only")};
    store_tx *tx = store_write(hand->svc->db);
    const int64_t run = plan ? run_enqueue(tx, &submission, plan) : 0;
    cJSON *runs = json_array_at(inv->finding, "runs");
    if (run)
        json_append(runs, cJSON_CreateNumber((double)run));
    store_investigation_save(tx, due, run);
    const bool ok = stagehand_commit(hand, tx, run);
    if (ok)
        events_publish(hand->svc->events, (service_event){.kinds = EVENT_ALERTS_CHANGED});
    run_plan_free(plan);
    cJSON_Delete(request);
    return ok;
}

static bool take_step(stagehand *hand, cJSON *due)
{
    if (json_integer(due, "afresh", 0) || !json_get(due, "run")) {
        json_set(due, "finding", cJSON_CreateObject());
        json_set(due, "search", cJSON_CreateObject());
    }
    const investigation inv = {&hand->repo, json_string(due, "good"), json_string(due, "bad"),
                               json_get(due, "finding"), json_get(due, "search")};
    /* What an interrupted git answered must not be kept. */
    return decide(hand, due, &inv) && !child_watch_interrupted(&hand->watch, 0) &&
           save_and_queue(hand, due, &inv);
}

int64_t investigate_turn(stagehand *hand)
{
    store_tx *tx = store_read(hand->svc->db);
    cJSON *due = store_investigation_due(tx, hand->home.project->name);
    const bool ok = stagehand_commit(hand, tx, 0) && (!due || take_step(hand, due));
    const int64_t sleep_ms = !ok ? STAGEHAND_RETRY_MS : due ? 0 : WAKEUP_FOREVER;
    cJSON_Delete(due);
    return sleep_ms;
}
