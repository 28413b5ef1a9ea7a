#include "queue/availability.h"

#include "base/clock.h"
#include "base/text.h"
#include "store/runs/allocations.h"
#include "store/runs/holds.h"
#include "util/iso_time.h"

/* A runner of ours that has just been killed can stay in the driver's list for a moment. */
enum { MIN_WAIT_MS = 1000 };

const char *availability_model_served(const device_info *dev)
{
    return dev->problem[0] ? NULL : dev->model;
}

int64_t availability_lent_until_ms(store_tx *tx, const device_info *dev)
{
    const int64_t now_ms = clock_epoch_ms(), held_until_ms = store_hold_until_ms(tx, dev->id);
    const int64_t from_ms = held_until_ms > now_ms ? held_until_ms : now_ms;
    const int64_t until_ms = hours_next_allowed_ms(&dev->allowed_hours, from_ms);
    return until_ms > now_ms ? until_ms : 0;
}

void availability_describe_waits(store_tx *tx, const device_list *devices, cJSON *jobs)
{
    cJSON *job;
    cJSON_ArrayForEach (job, jobs) {
        const int64_t id = json_integer(job, "id", 0);
        for (size_t i = 0; i < devices->count; i++) {
            const device_info *dev = &devices->items[i];
            if (store_job_waits_for(tx, id, dev->id, availability_model_served(dev)))
                json_append_string(json_array_at(job, "waits_for"), dev->id);
        }
    }
}

typedef enum {
    DEVICE_IDLE,
    DEVICE_RUNNING,
    DEVICE_HELD,
    DEVICE_OFF_HOURS,
    DEVICE_BUSY
} device_state;

static const char *const device_state_names[] = {"idle", "running", "held", "off_hours", "busy"};

/* May call the driver. */
static device_state state_of(store_tx *tx, const device_info *dev, const store_activity *activity)
{
    if (activity->job)
        return DEVICE_RUNNING;
    if (availability_lent_until_ms(tx, dev))
        return store_hold_until_ms(tx, dev->id) > clock_epoch_ms() ? DEVICE_HELD : DEVICE_OFF_HOURS;
    return device_is_in_use(dev, 0) ? DEVICE_BUSY : DEVICE_IDLE;
}

cJSON *availability_describe_device(store_tx *tx, const device_info *dev)
{
    cJSON *json = device_to_json(dev);
    const store_activity activity =
        store_device_activity(tx, dev->id, availability_model_served(dev));
    json_set_string(json, "state", device_state_names[state_of(tx, dev, &activity)]);
    if (activity.job) {
        json_set_integer(json, "run", activity.run);
        json_set_integer(json, "job", activity.job);
    }
    json_set_integer(json, "queue", activity.queued_jobs);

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
    return json;
}

static bool is_ours_to_use(store_tx *tx, const device_info *dev)
{
    const store_activity activity =
        store_device_activity(tx, dev->id, availability_model_served(dev));
    const device_state state = state_of(tx, dev, &activity);
    return state == DEVICE_IDLE || state == DEVICE_RUNNING;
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
        if (other != dev && text_equal(availability_model_served(other), job->device) &&
            is_ours_to_use(tx, other))
            return false;
    }
    return true;
}
