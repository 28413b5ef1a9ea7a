#include "queue/availability.h"

#include "base/clock.h"
#include "base/text.h"
#include "queue/policy.h"
#include "store/runs/allocations.h"
#include "store/runs/holds.h"
#include "util/iso_time.h"

/* A runner of ours that has just been killed can stay in the driver's list for a moment. */
enum { MIN_WAIT_MS = 1000 };

int64_t availability_lent_until_ms(store_tx *tx, const device_info *dev)
{
    const int64_t now_ms = clock_epoch_ms(), held_until_ms = store_hold_until_ms(tx, dev->id);
    const int64_t from_ms = held_until_ms > now_ms ? held_until_ms : now_ms;
    const int64_t until_ms = hours_next_allowed_ms(&dev->allowed_hours, from_ms);
    return until_ms > now_ms ? until_ms : 0;
}

cJSON *availability_describe_device(store_tx *tx, const device_info *dev)
{
    cJSON *json = device_to_json(dev);
    cJSON *activity = store_device_activity(tx, dev->id, policy_model_served(dev));
    json_merge(json, activity);
    cJSON_Delete(activity);

    cJSON *allocation =
        device_transport_of(dev)->allocates ? store_allocation_of_device(tx, dev->id) : NULL;
    if (allocation)
        json_set(json, "allocation", allocation);
    cJSON *hold = store_hold_get(tx, dev->id);
    if (hold)
        json_set(json, "hold", hold);
    const int64_t lent_until_ms = availability_lent_until_ms(tx, dev);
    if (lent_until_ms)
        json_set_string(json, "available_time", iso_time_format(lent_until_ms).text);
    if (text_equal(json_string(json, "state"), "running"))
        return json;
    if (lent_until_ms)
        json_set_string(json, "state", hold ? "held" : "off_hours");
    else if (device_is_in_use(dev, 0))
        json_set_string(json, "state", "busy");
    return json;
}

static bool is_ours_to_use(store_tx *tx, const device_info *dev)
{
    cJSON *json = availability_describe_device(tx, dev);
    const char *state = json_string(json, "state");
    const bool ours = text_equal(state, "idle") || text_equal(state, "running");
    cJSON_Delete(json);
    return ours;
}

bool availability_wait_is_over(store_tx *tx, const service *svc, const device_info *dev,
                               const store_job *job, int64_t busy_since_ms)
{
    const int64_t queued_ms = store_job_queued_time_ms(tx, job);
    const int64_t waited_ms =
        clock_epoch_ms() - (queued_ms > busy_since_ms ? queued_ms : busy_since_ms);
    if (waited_ms < svc->cfg->busy_wait_ms || waited_ms < MIN_WAIT_MS)
        return false;
    for (size_t i = 0; !job->target_device_id[0] && i < svc->devices->count; i++) {
        const device_info *other = &svc->devices->items[i];
        if (other != dev && text_equal(policy_model_served(other), job->device) &&
            is_ours_to_use(tx, other))
            return false;
    }
    return true;
}
