/* feed.h: the service's latest events, numbered, so that a stream can go on from any of them.
 * Threads share a feed. */
#pragma once

#include <stdbool.h>

#include "base/error.h"
#include "service/events.h"

enum { FEED_KEPT_EVENTS = 4096, FEED_MAX_FOLLOWERS = 128 };

typedef struct event_feed event_feed;

/* Make it before whatever wakes its followers: the bus calls its listeners in order. */
event_feed *feed_new(event_bus *events);
void feed_free(event_feed *feed); /* accepts NULL */

/* Fails where the feed has all the followers that it may. Otherwise end with feed_leave(). */
bool feed_join(event_feed *feed, kb_error *err);
void feed_leave(event_feed *feed);
int feed_followers(event_feed *feed);

/* Numbers start anew with each feed. This tells them from those of an earlier start. */
const char *feed_name(const event_feed *feed);
uint64_t feed_last_number(event_feed *feed);

typedef enum { FEED_EVENT, FEED_NOT_YET, FEED_LOST } feed_status;

feed_status feed_read(event_feed *feed, uint64_t number, service_event *event);
