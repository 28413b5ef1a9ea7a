/* What the devices will do: now, next, and by schedule. */
#include "http/route.h"
#include "queue/availability.h"
#include "store/runs/metrics.h"

static bool list_queue(const http_api *api, http_request *req, kb_error *err)
{
    store_page page;
    if (!request_page(req, &page, err))
        return false;
    store_tx *tx = store_read(api->svc->db);
    cJSON *jobs = store_queue_list(tx, &page);
    availability_describe_waits(tx, api->svc->devices, jobs);
    return respond_from_store(req, 200, tx, page_json(jobs, &page), err);
}

static bool list_schedules(const http_api *api, http_request *req, kb_error *err)
{
    store_page page;
    return request_page(req, &page, err) &&
           respond_json(req, 200, page_json_of_all(scheduler_list(api->schedules), &page));
}

const http_route queue_routes[] = {
    {"GET", API_ROOT "queue", list_queue, SCOPE_READ, "List the jobs that are running or waiting",
     .query = PAGE_FIELDS},
    {"GET", API_ROOT "schedules", list_schedules, SCOPE_READ,
     "List the schedules with their next times", .query = PAGE_FIELDS},
    {0},
};
