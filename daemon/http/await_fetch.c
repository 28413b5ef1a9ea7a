/* Lets a request wait for a fetch, so that a tag can be used as soon as it has been pushed. */
#include <stdlib.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "http/exchange.h"
#include "store/results/commits.h"
#include "store/results/refs.h"

/* The pause limits the fetches that callers without a write token can cause. */
enum { READER_WAIT_S = 10, READER_PAUSE_MS = 3000 };

/* When the least recent of the awaited fetches started; INT64_MAX if there is no such git project.
 */
static int64_t fetched_at_ms(const http_api *api, const char *name, kb_error *failure)
{
    const config_projects *projects = &api->svc->cfg->projects;
    int64_t oldest_ms = INT64_MAX;
    store_tx *tx = store_read(api->svc->db);
    for (const config_project *at = projects->items; at < projects->items + projects->count; at++) {
        if (!at->repository || (name && !text_equal(at->name, name)))
            continue;
        const int64_t started_ms = store_awaited_fetch(tx, at->name, failure);
        oldest_ms = started_ms < oldest_ms ? started_ms : oldest_ms;
    }
    store_end(tx, failure);
    return oldest_ms;
}

bool request_await_fetch(const http_api *api, http_request *req, const char *project,
                         double seconds, kb_error *err)
{
    if (!req->fetch_asked_ms) {
        req->fetch_asked_ms = clock_epoch_ms();
        events_publish(api->svc->events,
                       (service_event){.kinds = EVENT_FETCH_WANTED, .project = project});
    }
    *err = (kb_error){0};
    if (fetched_at_ms(api, project, err) >= req->fetch_asked_ms)
        return false;
    error_set(err, ERROR_UNAVAILABLE, "the repository is still being fetched; try again");
    return request_wait(req, EVENT_FETCHED, seconds);
}

static bool is_unknown(const http_api *api, const char *project, const char *ref)
{
    kb_error err;
    store_tx *tx = store_read(api->svc->db);
    free(store_commit_resolve(tx, project, ref));
    return !store_end(tx, &err) && err.kind == ERROR_NOT_FOUND;
}

static bool needs_fetch(const http_api *api, const http_request *req, const char *project)
{
    static const char *const fields[] = {"commit", "base", "head"};
    const int64_t due_ms = req->token.may_write ? INT64_MAX : clock_epoch_ms() - READER_PAUSE_MS;
    for (size_t i = 0; text_equal(req->route->method, "GET") && i < COUNT_OF(fields); i++) {
        const char *ref = request_query(req, fields[i]);
        if (ref && is_unknown(api, project, ref))
            return fetched_at_ms(api, project, &(kb_error){0}) < due_ms;
    }
    return false;
}

bool request_awaits_refs(const http_api *api, http_request *req)
{
    const char *project = request_query(req, "project");
    if (req->has_refs)
        return false;
    req->has_refs = !(req->fetch_asked_ms || needs_fetch(api, req, project)) ||
                    !request_await_fetch(api, req, project, READER_WAIT_S, &(kb_error){0});
    return !req->has_refs;
}
