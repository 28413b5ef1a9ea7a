/* The statuses and comments that report a run to its pull request. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "gate/comparison.h"
#include "notify/github.h"
#include "report/report.h"
#include "store/runs/runs.h"
#include "util/markdown.h"

enum { MAX_DESCRIPTION_LENGTH = 140, MAX_MESSAGE_LENGTH = 4000, MAX_ROWS = 2000 };

/* GitHub refuses a longer description, and one with a character of four bytes. */
static void set_description(cJSON *status, const char *text)
{
    char fitting[MAX_DESCRIPTION_LENGTH + 1];
    text_copy(fitting, sizeof fitting, text);
    fitting[strcspn(fitting, "\n\xF0\xF1\xF2\xF3\xF4")] = '\0';
    json_set_string(status, "description", fitting);
}

void github_queue_status(store_tx *tx, const destination *to, const store_pull *pull,
                         const char *state, const char *description)
{
    cJSON *payload = cJSON_CreateObject(), *status = json_object_at(payload, "status");
    char *link = pull->run ? destination_link(to->svc, "runs", pull->run) : NULL;
    json_set_string(payload, "commit", pull->head);
    json_set_string(status, "state", state);
    set_description(status, description);
    if (link)
        json_set_string(status, "target_url", link);
    char *summary = text_format("status %s on %.12s of #%" PRId64, state, pull->head, pull->number);
    store_delivery_add(tx, to->name, pull->head, summary, payload);
    free(summary);
    free(link);
    cJSON_Delete(payload);
}

void github_queue_comment(store_tx *tx, const destination *to, store_pull *pull, const char *format,
                          ...)
{
    va_list args;
    va_start(args, format);
    char *text = text_vformat(format, args);
    va_end(args);
    cJSON *payload = cJSON_CreateObject();
    json_set_integer(payload, "number", pull->number);
    json_set_string(payload, "comment", text);
    char *subject = text_format("comment on #%" PRId64, pull->number);
    store_delivery_add(tx, to->name, subject, subject, payload);
    pull->commented = true;
    free(subject);
    cJSON_Delete(payload);
    free(text);
}

typedef struct {
    const char *state;
    char *description, *comment;
} verdict_text;

/* A status has no neutral state, and a gate that could not decide must not pass. */
static const char *const status_states[] = {
    [GATE_PASS] = "success", [GATE_INCONCLUSIVE] = "error", [GATE_FAIL] = "failure"};

static verdict_text word_comparison(store_tx *tx, const destination *to, int64_t run)
{
    gate_comparison paired = gate_compare_run(tx, run);
    verdict_text text = {0};
    if (store_ok(tx)) {
        cJSON *report = compare_json(paired.stored.compared, &(compare_view){.limit = MAX_ROWS});
        gate_comparison_describe(&paired, report);
        const gate_outcome gate = paired.stored.compared->verdict.outcome;
        char *counts = compare_counts_text(report), *link = destination_link(to->svc, "runs", run);
        text.state = status_states[gate];
        text.description = text_format("%s: %s", gate_outcome_names[gate], counts);
        text.comment = compare_markdown(report, (markdown_options){.link = link});
        free(link);
        free(counts);
        cJSON_Delete(report);
    }
    gate_comparison_free(&paired);
    return text;
}

static verdict_text word_unfinished(const store_pull *pull, const store_run *run)
{
    const char *what = run->state == STATE_FAILED ? "failed" : "was cancelled";
    text_buffer comment = {0};
    text_appendf(&comment, "Run %" PRId64 " of %s %s, so nothing was compared.\n\n", pull->run,
                 pull->head, what);
    markdown_append_code(&comment, run->message, MAX_MESSAGE_LENGTH);
    const gate_evidence evidence = {.progress =
                                        gate_progress_of(run->state, run->unbuilt_side, false)};
    return (verdict_text){status_states[gate_judge(evidence).outcome],
                          text_format("the run %s", what), text_take(&comment)};
}

/* Comparing is done in a reading transaction, since a large suite takes a while. */
static bool report_if_ended(destination *to, store_pull *pull, kb_error *err)
{
    store_tx *tx = store_read(to->svc->db);
    store_run run = store_run_load(tx, pull->run);
    verdict_text text = {0};
    if (store_run_has_ended(tx, pull->run))
        text = run.state == STATE_DONE ? word_comparison(tx, to, pull->run)
                                       : word_unfinished(pull, &run);
    store_run_free(&run);
    bool ok = store_end(tx, err);
    if (ok && text.state) {
        tx = store_write(to->svc->db);
        github_queue_status(tx, to, pull, text.state, text.description);
        /* The one comment is about the pull request's own head. */
        if (!pull->queue_branch[0])
            github_queue_comment(tx, to, pull, "%s", text.comment);
        text_copy(pull->reported, sizeof pull->reported, pull->gate);
        store_pull_put(tx, to->project->name, pull);
        ok = store_end(tx, err);
    }
    free(text.description);
    free(text.comment);
    return ok;
}

bool github_report_ended_runs(destination *to, kb_error *err)
{
    for (store_pull pull = {0};;) {
        store_tx *tx = store_read(to->svc->db);
        pull = store_pull_next_with_run(tx, to->project->name, &pull);
        if (!store_end(tx, err))
            return false;
        if (!pull.number)
            return true;
        if (!report_if_ended(to, &pull, err))
            return false;
    }
}
