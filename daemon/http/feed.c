#include "http/feed.h"

#include <pthread.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/text.h"
#include "util/digest.h"

struct event_feed {
    event_bus *events;
    char name[9];
    pthread_mutex_t mutex; /* guards the rest */
    int followers;
    uint64_t last_number;
    service_event ring[FEED_KEPT_EVENTS];
};

static void on_event(void *context, const service_event *event)
{
    event_feed *feed = context;
    pthread_mutex_lock(&feed->mutex);
    feed->ring[++feed->last_number % FEED_KEPT_EVENTS] = *event;
    pthread_mutex_unlock(&feed->mutex);
}

event_feed *feed_new(event_bus *events)
{
    event_feed *feed = alloc_zeroed(1, sizeof *feed);
    feed->events = events;
    text_copy(feed->name, sizeof feed->name, random_uuid().text);
    pthread_mutex_init(&feed->mutex, NULL);
    events_listen(events, ~(unsigned)(EVENT_FETCH_WANTED | EVENT_FETCHED), on_event, feed);
    return feed;
}

void feed_free(event_feed *feed)
{
    if (!feed)
        return;
    events_forget(feed->events, feed);
    pthread_mutex_destroy(&feed->mutex);
    free(feed);
}

bool feed_join(event_feed *feed, kb_error *err)
{
    pthread_mutex_lock(&feed->mutex);
    const bool has_room = feed->followers < FEED_MAX_FOLLOWERS;
    feed->followers += has_room;
    pthread_mutex_unlock(&feed->mutex);
    return has_room || error_set(err, ERROR_UNAVAILABLE,
                                 "%d event streams are open already; poll, or try again later",
                                 FEED_MAX_FOLLOWERS);
}

void feed_leave(event_feed *feed)
{
    pthread_mutex_lock(&feed->mutex);
    feed->followers--;
    pthread_mutex_unlock(&feed->mutex);
}

int feed_followers(event_feed *feed)
{
    pthread_mutex_lock(&feed->mutex);
    const int followers = feed->followers;
    pthread_mutex_unlock(&feed->mutex);
    return followers;
}

const char *feed_name(const event_feed *feed)
{
    return feed->name;
}

uint64_t feed_last_number(event_feed *feed)
{
    pthread_mutex_lock(&feed->mutex);
    const uint64_t number = feed->last_number;
    pthread_mutex_unlock(&feed->mutex);
    return number;
}

feed_status feed_read(event_feed *feed, uint64_t number, service_event *event)
{
    feed_status status = FEED_EVENT;
    pthread_mutex_lock(&feed->mutex);
    if (number > feed->last_number)
        status = FEED_NOT_YET;
    else if (feed->last_number - number >= FEED_KEPT_EVENTS)
        status = FEED_LOST;
    else
        *event = feed->ring[number % FEED_KEPT_EVENTS];
    pthread_mutex_unlock(&feed->mutex);
    return status;
}
