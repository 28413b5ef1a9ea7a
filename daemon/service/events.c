#include "service/events.h"

#include <pthread.h>
#include <stdlib.h>

#include "base/alloc.h"

typedef struct {
    unsigned kinds;
    event_listener *listener;
    void *context;
} subscription;

struct event_bus {
    pthread_mutex_t mutex;
    subscription *items;
    size_t count, capacity;
};

event_bus *event_bus_new(void)
{
    event_bus *bus = alloc_zeroed(1, sizeof *bus);
    pthread_mutex_init(&bus->mutex, NULL);
    return bus;
}

void event_bus_free(event_bus *bus)
{
    pthread_mutex_destroy(&bus->mutex);
    free(bus->items);
    free(bus);
}

void events_listen(event_bus *bus, unsigned kinds, event_listener *listener, void *context)
{
    pthread_mutex_lock(&bus->mutex);
    bus->items = alloc_grow(bus->items, bus->count, &bus->capacity, sizeof *bus->items);
    bus->items[bus->count++] = (subscription){kinds, listener, context};
    pthread_mutex_unlock(&bus->mutex);
}

void events_forget(event_bus *bus, const void *context)
{
    pthread_mutex_lock(&bus->mutex);
    size_t kept = 0;
    for (size_t i = 0; i < bus->count; i++) {
        if (bus->items[i].context != context)
            bus->items[kept++] = bus->items[i];
    }
    bus->count = kept;
    pthread_mutex_unlock(&bus->mutex);
}

void events_publish(event_bus *bus, service_event event)
{
    pthread_mutex_lock(&bus->mutex);
    for (size_t i = 0; i < bus->count; i++) {
        if (bus->items[i].kinds & event.kinds)
            bus->items[i].listener(bus->items[i].context, &event);
    }
    pthread_mutex_unlock(&bus->mutex);
}
