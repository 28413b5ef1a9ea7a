/* run_record.h: a finished run as a file describes it: the first line of an upload, or what an
 * imported result says about its run. Strings are borrowed from the JSON. One that is absent is
 * NULL, and such a number or time is 0. */
#pragma once

#include "base/error.h"
#include "base/json.h"
#include "model/run.h"

typedef struct {
    run_purpose purpose;
    const char *uuid, *project, *suite, *filter, *branch;
    const char *commit, *subject, *author, *base, *harness_commit[SIDES];
    const char *state, *message, *unbuilt_side, *log;
    int64_t time_ms, commit_time_ms, started_time_ms, finished_time_ms;
    int64_t commit_depth, untouched;
    const cJSON *jobs, *accepted; /* lists, for job_record_read() and acceptance_record_read() */
} run_record;

run_record run_record_read(const cJSON *json); /* also reads `run_details`; accepts NULL */

/* Fails unless it is the whole record of a run that has ended, with its jobs and acceptances. */
bool run_record_check(const cJSON *run, kb_error *err);

typedef struct {
    int64_t id, priority, started_time_ms, finished_time_ms;
    const char *state, *message, *device, *device_kind, *device_id;
} job_record;

job_record job_record_read(const cJSON *json);

typedef struct {
    const char *filter, *reason;
    int64_t time_ms;
} acceptance_record;

acceptance_record acceptance_record_read(const cJSON *json);

/* An uploaded result's `in_job`. The ids are those of the database that it came from. */
typedef struct {
    int64_t job, pair;
    bool on_base, on_head, is_script;
    const cJSON *call;
} job_place;

job_place job_place_read(const cJSON *json);
bool job_place_check(const cJSON *json, kb_error *err);

/* What a result's own fields say about its run. The times stay text, since a large import looks up
 * the run of each result by them. */
typedef struct {
    const char *uuid, *commit, *branch, *time, *commit_time;
    const cJSON *details; /* for run_record_read() */
    run_purpose purpose;
    run_side side;
    int attempt;
} result_run;

result_run result_run_read(const cJSON *result);
