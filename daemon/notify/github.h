/* github.h: the parts of the GitHub destination. */
#pragma once

#include "notify/destination.h"
#include "store/notify/pull_requests.h"

/* github_pulls.c: starts a gate for each pull request that should have one. */
bool github_look(destination *to, send_error *failure);

/* github_merge_queue.c: the same for each entry of a merge queue. `pulls` are the open ones. */
bool github_look_at_merge_queues(destination *to, const cJSON *pulls, send_error *failure);

/* github_gate.c */
bool github_is_full_hash(const char *text); /* accepts NULL */
bool github_save(const destination *to, const store_pull *pull, store_tx *tx,
                 kb_error *err); /* ends `tx` */

/* The run, the pull request's record and the status are stored together. */
bool github_start_gate(destination *to, store_pull *known, const char *asked_by, kb_error *err);

/* False if there is no such run or it has ended, which is not an error. */
bool github_cancel_run(const destination *to, int64_t run, const char *why);

/* The pull request of that number in GitHub's list, or NULL. */
const cJSON *github_find_pull(const cJSON *pulls, int64_t number);

/* Cancels each run that is still to be reported and is no longer wanted. */
typedef bool github_is_wanted(const void *context, const store_pull *pull);
bool github_cancel_unwanted(destination *to, github_is_wanted *is_wanted, const void *context,
                            const char *why, kb_error *err);

/* github_report.c: what a pull request is told. These only write to the outbox. */
void github_queue_status(store_tx *tx, const destination *to, const store_pull *pull,
                         const char *state, const char *description);
void github_queue_comment(store_tx *tx, const destination *to, store_pull *pull, const char *format,
                          ...) __attribute__((format(printf, 4, 5)));
bool github_report_ended_runs(destination *to, kb_error *err);
