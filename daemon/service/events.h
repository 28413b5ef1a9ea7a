/* events.h: how the service's parts hear of each other's work. An event is published once its
 * change is committed, and is only a hint to look at the store: none survives a restart. */
#pragma once

#include <stdint.h>

typedef enum {
    EVENT_QUEUE_CHANGED = 1 << 0, /* a job may now be free to take */
    EVENT_RUN_CHANGED = 1 << 1,   /* the run is new, or it or one of its jobs has another state */
    EVENT_RUN_CANCELLED = 1 << 2,
    EVENT_RESULT_STORED = 1 << 3,
    EVENT_ALERTS_CHANGED = 1 << 4, /* history was analysed, or a person changed an alert */
    EVENT_FETCH_WANTED = 1 << 5,   /* a request waits for a fetch of `project` */
    EVENT_FETCHED = 1 << 6,        /* such a fetch has ended */
} event_kind;

typedef struct {
    unsigned kinds; /* one change is often several kinds at once */
    int64_t run;
    int64_t result;      /* the one stored; 0 where there were several or none */
    const char *project; /* borrowed during the call; NULL for all */
} service_event;

/* Runs on the publisher's thread, under the bus's lock. It must be quick, and must neither publish
 * nor use the store: wake a thread of your own. */
typedef void event_listener(void *context, const service_event *event);

typedef struct event_bus event_bus;

event_bus *event_bus_new(void);
void event_bus_free(event_bus *bus);

void events_listen(event_bus *bus, unsigned kinds, event_listener *listener, void *context);
void events_forget(event_bus *bus, const void *context); /* no call comes after it returns */
void events_publish(event_bus *bus, service_event event);
