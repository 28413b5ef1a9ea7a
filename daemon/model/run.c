#include "model/run.h"

#include "model/enum_names.h"

const char *const run_purpose_names[] = {"history", "gate", "confirm", "bisect"};
const char *const run_side_names[] = {"head", "base", NULL};
const char *const job_stage_names[] = {"checkout", "build", "measure"};
const char *const run_state_names[] = {NULL, "queued", "running", "done", "failed", "cancelled"};

run_purpose run_purpose_parse(const char *name)
{
    return ENUM_FIND(run_purpose_names, name, PURPOSE_HISTORY);
}

run_side run_side_parse(const char *name)
{
    return ENUM_FIND(run_side_names, name, SIDE_NONE);
}

job_stage job_stage_parse(const char *name)
{
    return ENUM_FIND(job_stage_names, name, STAGE_MEASURE);
}

run_state run_state_parse(const char *name)
{
    return ENUM_FIND(run_state_names, name, STATE_NONE);
}

bool run_state_has_ended(run_state state)
{
    return state == STATE_DONE || state == STATE_FAILED || state == STATE_CANCELLED;
}
