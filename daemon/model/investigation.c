#include "model/investigation.h"

#include <stdlib.h>

#include "base/alloc.h"

void subject_free(const subject *one)
{
    free(one->key);
    free(one->earlier_key);
}

void remeasurement_clear(remeasurement *cases)
{
    while (cases->subject_count)
        subject_free(&cases->subjects[--cases->subject_count]);
    cases->retries = 0;
}

static void remeasurement_free(remeasurement *cases)
{
    remeasurement_clear(cases);
    free(cases->suite);
    free(cases->device);
    free(cases->device_id);
}

void bisection_add_run(bisection *bis, int64_t run)
{
    bis->runs = alloc_resize(bis->runs, bis->run_count + 1, sizeof run);
    bis->runs[bis->run_count++] = run;
}

void bisection_free(bisection *bis)
{
    if (!bis)
        return;
    remeasurement_free(&bis->cases);
    strv_free(&bis->commits);
    strv_free(&bis->skipped);
    strv_free(&bis->candidates);
    free(bis->good);
    free(bis->bad);
    free(bis->summary);
    free(bis->runs);
    free(bis->commit);
    free(bis->commit_subject);
    free(bis->commit_author);
    free(bis);
}

void recheck_free(recheck *check)
{
    if (!check)
        return;
    remeasurement_free(&check->cases);
    free(check->commit);
    free(check->device_kind);
    free(check->good);
    free(check);
}
