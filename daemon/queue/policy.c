#include "queue/policy.h"

#include "queue/availability.h"

/* Waiting history jobs get this much device time for each unit of time that gates take. */
static const double HISTORY_SHARE = 0.25;

store_job policy_next_job(store_tx *tx, const device_info *dev, const policy_memory *memory)
{
    const store_job first = store_job_next_for(tx, dev->id, availability_model_served(dev), false);
    if (first.purpose != PURPOSE_GATE || memory->owed_ns <= 0)
        return first;
    const store_job owed = store_job_next_for(tx, dev->id, availability_model_served(dev), true);
    return owed.id ? owed : first;
}

static job_step give_way(job_step step, const char *to)
{
    store_case_free(&step.pending);
    return (job_step){STEP_YIELD, .yields_to = to};
}

job_step policy_next_step(store_tx *tx, const device_info *dev, int64_t job_id,
                          const policy_memory *memory)
{
    const store_job job = store_job_get(tx, job_id);
    if (!job.id || job.ended)
        return (job_step){.kind = STEP_LEAVE};
    job_step step = {STEP_MEASURE, .pending = store_case_next(tx, job_id),
                     .cases_done = job.cases_done, .cases = job.cases};
    if (!step.pending.id)
        return (job_step){.kind = STEP_FINISH};

    const char *model = availability_model_served(dev);
    const store_job rival = store_job_next_for(tx, dev->id, model, false);
    const bool outranked = rival.id && rival.priority > job.priority;
    const bool has_its_turn = outranked && memory->owed_ns > 0 && rival.purpose == PURPOSE_GATE &&
                              job.purpose == PURPOSE_HISTORY;
    const bool within_pair = memory->half_pair && memory->half_pair == step.pending.definition.pair;
    /* A paired job stays inside its allocation. */
    const bool stays = step.pending.side != SIDE_NONE && device_transport_of(dev)->allocates &&
                       remote_is_held(dev->remote);
    if (outranked && !has_its_turn && !within_pair && !stays)
        return give_way(step, "a job of higher priority");
    if (availability_lent_until_ms(tx, dev))
        return give_way(step, "a hold, or the end of its allowed hours");
    if (has_its_turn)
        step.owes = -1;
    else if (job.purpose == PURPOSE_GATE && store_job_next_for(tx, dev->id, model, true).id)
        step.owes = HISTORY_SHARE;
    return step;
}

void policy_remember(policy_memory *memory, const job_step *step, int64_t took_ns)
{
    const int64_t pair = step->pending.definition.pair;
    memory->half_pair = pair == memory->half_pair ? 0 : pair;
    /* The debt is forgotten once gates and history jobs no longer compete. */
    memory->owed_ns =
        step->owes == 0 ? 0 : memory->owed_ns + (int64_t)(step->owes * (double)took_ns);
}
