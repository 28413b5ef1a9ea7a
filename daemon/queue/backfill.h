/* backfill.h: queues a suite at earlier commits, to be measured when the devices are idle. */
#pragma once

#include "queue/submit.h"

enum { BACKFILL_MAX_COMMITS = 1000 };

typedef struct {
    run_request request; /* names a git project, and no commit */
    const char *tags;    /* a shell pattern; or NULL for the default branch's `last` commits */
    int last;
    const char *requested_by;
} backfill_request;

/* Queues all the runs or none, newest commit first, and only for the devices that have neither
 * measured the commit nor are about to. Gives the API's list of commits and their runs; or NULL. */
cJSON *backfill_submit(const service *svc, const backfill_request *wanted, kb_error *err);
