/* Starts and cancels the gate of a pull request, or of its entry in a merge queue. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "config/request_fields.h"
#include "notify/github.h"
#include "queue/cancel.h"
#include "queue/request.h"
#include "queue/submit.h"

bool github_is_full_hash(const char *text)
{
    const size_t length = text ? strlen(text) : 0;
    return (length == 40 || length == 64) && strspn(text, "0123456789abcdef") == length;
}

bool github_save(const destination *to, const store_pull *pull, store_tx *tx, kb_error *err)
{
    store_pull_put(tx, to->project->name, pull);
    return store_end(tx, err);
}

static cJSON *gate_request(const destination *to, const store_pull *pull)
{
    static const jsonc_field fields[] = {REQUEST_WORK_FIELDS, {0}};
    cJSON *request = cJSON_CreateObject();
    for (const jsonc_field *field = fields; field->key; field++)
        if (json_get(to->settings, field->key))
            json_set(request, field->key, json_copy(json_get(to->settings, field->key)));
    json_set_string(request, "project", to->project->name);
    json_set_string(request, "commit", pull->head);
    if (pull->queue_branch[0])
        json_set_string(request, "branch", pull->queue_branch);
    else
        json_set_format(request, "branch", "pull/%" PRId64, pull->number);
    /* A bare name would mean a tag of that name, if there is one. */
    json_set_format(request, "base", "%s%s", github_is_full_hash(pull->base) ? "" : "heads/",
                    pull->base);
    json_set_bool(request, "merge_base", true);
    return request;
}

bool github_cancel_run(const destination *to, int64_t run, const char *why)
{
    return run && run_cancel(to->svc, run, why, &(kb_error){0});
}

bool github_start_gate(destination *to, store_pull *known, const char *asked_by, kb_error *err)
{
    github_cancel_run(to, known->run, "a newer run of the pull request");
    cJSON *request = gate_request(to, known);
    /* An entry of a merge queue is on a branch, which the service fetches anyway. */
    char *ref =
        known->queue_branch[0] ? NULL : text_format("refs/pull/%" PRId64 "/head", known->number);
    const run_submission submission = {run_request_read(request), "github",
                                       .requested_by = asked_by, .fetch_ref = ref};
    kb_error refusal;
    run_plan *plan = run_request_check(NULL, request, &refusal)
                         ? run_plan_new(to->svc, &submission.request, &refusal)
                         : NULL;
    store_tx *tx = store_write(to->svc->db);
    known->run = plan ? run_enqueue(tx, &submission, plan)
                      : run_record_failure(tx, &submission, refusal.message);
    known->handled = true;
    known->reported[0] = '\0';
    github_queue_status(tx, to, known, "pending", "measuring");
    if (known->commented)
        github_queue_comment(tx, to, known, "Measuring %s.", known->head);
    const bool stored = github_save(to, known, tx, err);
    if (stored)
        run_announce(to->svc, known->run);
    run_plan_free(plan);
    free(ref);
    cJSON_Delete(request);
    return stored;
}

const cJSON *github_find_pull(const cJSON *pulls, int64_t number)
{
    const cJSON *listed;
    cJSON_ArrayForEach (listed, pulls)
        if (json_integer(listed, "number", 0) == number)
            return listed;
    return NULL;
}

bool github_cancel_unwanted(destination *to, github_is_wanted *is_wanted, const void *context,
                            const char *why, kb_error *err)
{
    for (store_pull known = {0};;) {
        store_tx *tx = store_read(to->svc->db);
        known = store_pull_next_with_run(tx, to->project->name, &known);
        if (!store_end(tx, err))
            return false;
        if (!known.number)
            return true;
        if (is_wanted(context, &known) || !github_cancel_run(to, known.run, why))
            continue;
        known.handled = false; /* so that it is measured if it comes back */
        if (!github_save(to, &known, store_write(to->svc->db), err))
            return false;
    }
}
