#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "http/feed.h"

static void a_feed_gives_the_right_event_or_says_that_it_is_lost(void **state)
{
    (void)state;
    enum { PUBLISHED = 2 * FEED_KEPT_EVENTS + 5 };
    event_bus *bus = event_bus_new();
    event_feed *feed = feed_new(bus);
    for (int64_t run = 1; run <= PUBLISHED; run++)
        events_publish(bus, (service_event){.kinds = EVENT_RUN_CHANGED, .run = run});

    service_event event;
    for (uint64_t number = 1; number <= PUBLISHED; number++) {
        const bool kept = number > PUBLISHED - FEED_KEPT_EVENTS;
        assert_int_equal(feed_read(feed, number, &event), kept ? FEED_EVENT : FEED_LOST);
        if (kept)
            assert_int_equal(event.run, number);
    }
    assert_int_equal(feed_read(feed, PUBLISHED + 1, &event), FEED_NOT_YET);
    feed_free(feed);
    event_bus_free(bus);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_feed_gives_the_right_event_or_says_that_it_is_lost),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
