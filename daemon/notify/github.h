/* github.h: the parts of the GitHub destination. */
#pragma once

#include "notify/destination.h"
#include "store/notify/pull_requests.h"

/* github_pulls.c: starts a gate for each pull request that should have one. */
bool github_look(destination *to, send_error *failure);

/* github_report.c: what a pull request is told. These only write to the outbox. */
void github_queue_status(store_tx *tx, const destination *to, const store_pull *pull,
                         const char *state, const char *description);
void github_queue_comment(store_tx *tx, const destination *to, store_pull *pull, const char *format,
                          ...) __attribute__((format(printf, 4, 5)));
bool github_report_ended_runs(destination *to, kb_error *err);
