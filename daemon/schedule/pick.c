#include "schedule/pick.h"

#include "schedule/sharing.h"

const char *pick_model_served(const device_info *dev)
{
    return dev->problem[0] ? NULL : dev->model;
}

store_job pick_job(store_tx *tx, const device_info *dev)
{
    return store_job_next_for(tx, dev->id, pick_model_served(dev));
}

job_step pick_step(store_tx *tx, const device_info *dev, int64_t job_id)
{
    const store_job job = store_job_get(tx, job_id), rival = pick_job(tx, dev);
    job_step step = {.kind = STEP_MEASURE, .cases_done = job.cases_done, .cases = job.cases};
    if (!job.id || job.ended)
        step.kind = STEP_LEAVE;
    else if (job.cases_done == job.cases)
        step.kind = STEP_FINISH;
    else if (rival.id && rival.priority > job.priority)
        step = (job_step){STEP_YIELD, .yields_to = "one of higher priority"};
    else if (sharing_lent_until_ms(tx, dev))
        step = (job_step){STEP_YIELD, .yields_to = "a hold, or the end of its allowed hours"};
    else if (!(step.pending = store_case_next(tx, job_id)).id)
        step.kind = STEP_FINISH;
    return step;
}
