/* run.h: the enums of runs and their jobs. Each table gives the word that JSON and SQL use. */
#pragma once

#include <stdbool.h>

typedef enum { PURPOSE_HISTORY, PURPOSE_GATE, PURPOSE_CONFIRM, PURPOSE_BISECT } run_purpose;

extern const char *const run_purpose_names[PURPOSE_BISECT + 1];

run_purpose run_purpose_parse(const char *name); /* NULL is PURPOSE_HISTORY */

/* The `source` of a history run that fills in an earlier commit, in idle time. */
#define BACKFILL_SOURCE "backfill"

/* SIDE_NONE marks a case that is not paired, and its name is NULL. In an array of SIDES elements,
 * a run that is not paired uses only the head. */
typedef enum { SIDE_HEAD, SIDE_BASE, SIDE_NONE } run_side;
enum { SIDES = 2 };

extern const char *const run_side_names[SIDE_NONE + 1];

run_side run_side_parse(const char *name);

/* What one side of a run is built from, as full hashes. */
typedef struct {
    const char *commit;
    const char *harness_commit; /* lends its kbench.json to a commit that has none; else NULL */
} build_source;

/* The `source` of a gate whose head is a diff on its base. */
#define PATCH_SOURCE "patch"
enum { MAX_PATCH_BYTES = 4 << 20 };

/* A git project's job passes through all three stages. Only STAGE_MEASURE takes a device. */
typedef enum { STAGE_CHECKOUT, STAGE_BUILD, STAGE_MEASURE } job_stage;

extern const char *const job_stage_names[STAGE_MEASURE + 1];

job_stage job_stage_parse(const char *name);

/* The state of a run or of a job. STATE_NONE means that there is no such run or job. */
typedef enum {
    STATE_NONE,
    STATE_QUEUED,
    STATE_RUNNING,
    STATE_DONE,
    STATE_FAILED,
    STATE_CANCELLED,
} run_state;

extern const char *const run_state_names[STATE_CANCELLED + 1];

run_state run_state_parse(const char *name);
bool run_state_has_ended(run_state state);
