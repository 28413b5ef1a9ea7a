/* Server-sent events. Each says what to read again, so the stream never touches the store. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "http/route.h"

enum { DEFAULT_HEARTBEAT_S = 15, MAX_HEARTBEAT_S = 30, RECONNECT_MS = 2000 };

/* A change of several kinds is sent in this order, so a run's end follows its last result. */
static const struct {
    unsigned kinds;
    const char *name;
} event_names[] = {
    {EVENT_RESULT_STORED, "result"},
    {EVENT_RUN_CHANGED | EVENT_RUN_CANCELLED, "run"},
    {EVENT_QUEUE_CHANGED, "queue"},
    {EVENT_ALERTS_CHANGED, "alerts"},
};

typedef struct {
    event_feed *feed;
    int64_t only_run; /* or 0 */
    int64_t heartbeat_ns, heartbeat_due_ns;
    uint64_t seen; /* the number of the last event dealt with */
    bool greeted, resumed;
} follower;

static void write_id(const follower *f, text_buffer *out)
{
    text_appendf(out, "id: %s-%" PRIu64 "\n", feed_name(f->feed), f->seen);
}

/* Whether `id` is one of this feed's, and all that came after it is still kept. */
static bool resume_after(follower *f, const char *id)
{
    const char *name = feed_name(f->feed);
    if (!id || !text_starts_with(id, name) || id[strlen(name)] != '-')
        return false;
    const char *digits = id + strlen(name) + 1;
    char *end;
    const uint64_t number = strtoull(digits, &end, 10);
    if (end == digits || *end || number > f->seen || f->seen - number > FEED_KEPT_EVENTS)
        return false;
    f->seen = number;
    return true;
}

static void write_ready(const follower *f, text_buffer *out)
{
    text_appendf(out, "retry: %d\nevent: ready\n", RECONNECT_MS);
    write_id(f, out);
    text_appendf(out, "data: {\"resumed\":%s}\n\n", f->resumed ? "true" : "false");
}

static void write_change(const follower *f, const service_event *event, text_buffer *out)
{
    cJSON *data = cJSON_CreateObject();
    if (event->run)
        json_set_integer(data, "run", event->run);
    if (event->result)
        json_set_integer(data, "result", event->result);
    char *text = json_print(data);
    unsigned left = 0;
    for (size_t i = 0; i < COUNT_OF(event_names); i++)
        left |= event->kinds & event_names[i].kinds;
    for (size_t i = 0; i < COUNT_OF(event_names); i++) {
        if (!(left & event_names[i].kinds))
            continue;
        left &= ~event_names[i].kinds;
        text_appendf(out, "event: %s\n", event_names[i].name);
        if (!left) /* a client that is cut off before the last gets them all again */
            write_id(f, out);
        text_appendf(out, "data: %s\n\n", text);
    }
    free(text);
    cJSON_Delete(data);
}

static void write_news(follower *f, text_buffer *out)
{
    service_event event;
    feed_status status = FEED_EVENT;
    for (int i = 0; i < FEED_KEPT_EVENTS; i++) {
        if ((status = feed_read(f->feed, f->seen + 1, &event)) != FEED_EVENT)
            break;
        f->seen++;
        if (!f->only_run || !event.run || event.run == f->only_run)
            write_change(f, &event, out);
    }
    if (status == FEED_LOST) {
        f->seen = feed_last_number(f->feed);
        f->resumed = false;
        write_ready(f, out);
    }
}

static stream_status follower_next(void *state, text_buffer *out)
{
    follower *f = state;
    if (!f->greeted)
        write_ready(f, out);
    f->greeted = true;
    write_news(f, out);
    const int64_t now_ns = clock_monotonic_ns();
    if (now_ns >= f->heartbeat_due_ns) {
        text_appendf(out, ": heartbeat\n\n");
        f->heartbeat_due_ns = now_ns + f->heartbeat_ns;
    }
    return STREAM_MORE;
}

static int64_t follower_due_ns(const void *state)
{
    const follower *f = state;
    return f->heartbeat_due_ns;
}

static void follower_free(void *state)
{
    follower *f = state;
    feed_leave(f->feed);
    free(f);
}

static bool get_events(const http_api *api, http_request *req, kb_error *err)
{
    int64_t run = 0;
    double heartbeat_s = DEFAULT_HEARTBEAT_S;
    if (!request_integer(req, "run", 1, INT64_MAX, &run, err) ||
        !request_number(req, "heartbeat", 1, MAX_HEARTBEAT_S, &heartbeat_s, err) ||
        !feed_join(api->feed, err))
        return false;
    follower *f = alloc_zeroed(1, sizeof *f);
    *f = (follower){.feed = api->feed,
                    .only_run = run,
                    .heartbeat_ns = (int64_t)(heartbeat_s * 1e9),
                    .seen = feed_last_number(api->feed)};
    f->heartbeat_due_ns = clock_monotonic_ns() + f->heartbeat_ns;
    f->resumed = resume_after(f, request_header(req, "Last-Event-ID"));
    respond_header(req, "X-Accel-Buffering", "no"); /* or nginx holds events back */
    respond_header(req, "Cache-Control", "no-store, no-transform");
    return respond_stream(req, "text/event-stream",
                          (http_stream){follower_next, follower_free, f, follower_due_ns});
}

const http_route events_routes[] = {
    {"GET", API_ROOT "events", get_events, SCOPE_READ, "Follow changes as server-sent events",
     .query = "run heartbeat"},
    {0},
};
