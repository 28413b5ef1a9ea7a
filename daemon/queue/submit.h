/* submit.h: puts runs in the queue. Any thread may call these functions. */
#pragma once

#include "model/run.h"
#include "queue/plan.h"

enum { QUEUE_MAX_JOBS = 10000 };

/* The default priority of a gate, and the priority of runs that confirm or bisect, which is lower
 * than any request can ask for. A backfill waits even for those. */
enum { PRIORITY_GATE = 10, PRIORITY_IDLE = -1000, PRIORITY_BACKFILL = -2000 };

typedef struct {
    run_request request;      /* has passed run_request_check() */
    const char *source;       /* "api", "schedule", "follow", "backfill" or "first-run" */
    run_purpose purpose;      /* PURPOSE_HISTORY, the default, means PURPOSE_GATE if it is paired */
    const char *requested_by; /* a token's name, or NULL */
    const char *idempotency_key; /* or NULL */
    /* Or NULL. One more ref to fetch, such as "refs/pull/7/head". The request's `commit` may then
     * be one that no branch or tag holds. No other run can name such a commit. */
    const char *fetch_ref;
    const cJSON *only; /* or NULL; the case_pairing_key() of each case to measure */
    const char *patch; /* with PATCH_SOURCE: the diff that makes the head of the request's `base` */
} run_submission;

/* Plans, stores and announces a run. Gives its id, or 0 with `err` set. */
int64_t run_submit(const service *svc, const run_submission *submission, kb_error *err);

/* The steps of the above, for a caller with more to write in the same transaction. */
int64_t run_enqueue(store_tx *tx, const run_submission *submission, const run_plan *plan);
void run_announce(const service *svc, int64_t run);

/* Records a run that could not be planned as failed, for callers with no user to give an error to.
 */
int64_t run_record_failure(store_tx *tx, const run_submission *submission, const char *message);
