#include "http/report_queue.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "report/overview.h"
#include "util/thread.h"
#include "util/wakeup.h"

struct report_answer {
    unsigned status;
    struct MHD_Response *response;
    atomic_size_t holders;
};

typedef struct {
    http_request *req;
    char *address;
} turn;

typedef struct {
    turn *items;
    size_t count, capacity;
} turn_list;

struct report_queue {
    const http_api *api;
    pthread_t thread;
    wakeup wake;
    atomic_bool overview_is_due;
    pthread_mutex_t mutex; /* guards the rest */
    turn_list waiting;
    bool closed;
};

static void add_turn(turn_list *list, turn added)
{
    list->items = alloc_grow(list->items, list->count, &list->capacity, sizeof added);
    list->items[list->count++] = added;
}

static enum MHD_Result add_field(void *address, enum MHD_ValueKind kind, const char *name,
                                 const char *value)
{
    (void)kind;
    /* With its length, so that no value can pass for two fields. */
    text_appendf(address, "&%s=%zu:%s", name, value ? strlen(value) + 1 : 0, value ? value : "");
    return MHD_YES;
}

static char *address_of(const http_request *req)
{
    text_buffer address = {0};
    text_appendf(&address, "%s", req->path);
    MHD_get_connection_values(req->connection, MHD_GET_ARGUMENT_KIND, add_field, &address);
    return text_take(&address);
}

/* The first waiting request, and all others for the same URL. */
static turn_list take_alike(report_queue *queue)
{
    turn_list taken = {0}, *waiting = &queue->waiting;
    pthread_mutex_lock(&queue->mutex);
    size_t kept = 0;
    for (size_t i = 0; i < waiting->count; i++) {
        if (!taken.count || text_equal(waiting->items[i].address, taken.items[0].address))
            add_turn(&taken, waiting->items[i]);
        else
            waiting->items[kept++] = waiting->items[i];
    }
    waiting->count = kept;
    pthread_mutex_unlock(&queue->mutex);
    return taken;
}

static bool refuse_for_stopping(kb_error *err)
{
    return error_set(err, ERROR_UNAVAILABLE, "the service is stopping; send this again later");
}

static report_answer *make_answer(report_queue *queue, http_request *req)
{
    kb_error err = {0};
    if (!(wakeup_stopped(&queue->wake) ? refuse_for_stopping(&err)
                                       : req->route->handler(queue->api, req, &err)))
        respond_error(req, &err);
    report_answer *answer = alloc_zeroed(1, sizeof *answer);
    answer->status = req->status;
    answer->response = response_take(req);
    return answer;
}

static void answer_all(report_queue *queue)
{
    for (turn_list taken; (taken = take_alike(queue)).items;) {
        report_answer *answer = make_answer(queue, taken.items[0].req);
        answer->holders = taken.count;
        for (size_t i = 0; i < taken.count; i++) {
            taken.items[i].req->report_answer = answer;
            MHD_resume_connection(taken.items[i].req->connection);
            free(taken.items[i].address);
        }
        free(taken.items);
    }
}

static void on_event(void *context, const service_event *event)
{
    (void)event;
    report_queue *queue = context;
    queue->overview_is_due = true;
    wakeup_signal(&queue->wake);
}

static void *serve_turns(void *context)
{
    report_queue *queue = context;
    do {
        answer_all(queue);
        if (atomic_exchange(&queue->overview_is_due, false))
            overview_keep_up(queue->api->svc->db, &queue->wake);
    } while (wakeup_wait(&queue->wake, WAKEUP_FOREVER));
    answer_all(queue);
    return NULL;
}

bool report_queue_submit(report_queue *queue, http_request *req, kb_error *err)
{
    bool ok = true;
    pthread_mutex_lock(&queue->mutex);
    if (queue->closed) {
        ok = refuse_for_stopping(err);
    } else if (queue->waiting.count >= REPORT_QUEUE_MAX_WAITING && !req->token.may_write) {
        ok = error_set(err, ERROR_UNAVAILABLE,
                       "%d overviews and comparisons are waiting already; try again",
                       REPORT_QUEUE_MAX_WAITING);
    } else {
        add_turn(&queue->waiting, (turn){req, address_of(req)});
        MHD_suspend_connection(req->connection);
    }
    pthread_mutex_unlock(&queue->mutex);
    wakeup_signal(&queue->wake);
    return ok;
}

enum MHD_Result report_answer_send(const http_request *req)
{
    const report_answer *answer = req->report_answer;
    return MHD_queue_response(req->connection, answer->status, answer->response);
}

void report_answer_release(report_answer *answer)
{
    if (!answer || --answer->holders > 0)
        return;
    MHD_destroy_response(answer->response);
    free(answer);
}

report_queue *report_queue_start(const http_api *api, bool keeps_overview, kb_error *err)
{
    report_queue *queue = alloc_zeroed(1, sizeof *queue);
    queue->api = api;
    pthread_mutex_init(&queue->mutex, NULL);
    wakeup_init(&queue->wake);
    queue->overview_is_due = keeps_overview;
    if (keeps_overview)
        events_listen(api->svc->events, EVENT_RUN_CHANGED | EVENT_ALERTS_CHANGED, on_event, queue);
    if (thread_start(&queue->thread, serve_turns, queue, err))
        return queue;
    report_queue_free(queue);
    return NULL;
}

void report_queue_stop(report_queue *queue)
{
    if (!queue)
        return;
    pthread_mutex_lock(&queue->mutex);
    queue->closed = true;
    pthread_mutex_unlock(&queue->mutex);
    wakeup_stop(&queue->wake);
    pthread_join(queue->thread, NULL);
}

void report_queue_free(report_queue *queue)
{
    if (!queue)
        return;
    events_forget(queue->api->svc->events, queue);
    wakeup_destroy(&queue->wake);
    pthread_mutex_destroy(&queue->mutex);
    free(queue->waiting.items);
    free(queue);
}
