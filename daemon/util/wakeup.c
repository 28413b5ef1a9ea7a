#include "util/wakeup.h"

#include <time.h>

#include "base/clock.h"

void wakeup_init(wakeup *w)
{
    pthread_condattr_t monotonic;
    pthread_condattr_init(&monotonic);
    pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
    pthread_cond_init(&w->changed, &monotonic);
    pthread_condattr_destroy(&monotonic);
    pthread_mutex_init(&w->mutex, NULL);
    w->signalled = w->stopped = false;
}

void wakeup_destroy(wakeup *w)
{
    pthread_cond_destroy(&w->changed);
    pthread_mutex_destroy(&w->mutex);
}

static void raise_flag(wakeup *w, bool *flag)
{
    pthread_mutex_lock(&w->mutex);
    if (!*flag)
        pthread_cond_broadcast(&w->changed);
    *flag = true;
    pthread_mutex_unlock(&w->mutex);
}

void wakeup_signal(wakeup *w)
{
    raise_flag(w, &w->signalled);
}

void wakeup_stop(wakeup *w)
{
    raise_flag(w, &w->stopped);
}

bool wakeup_stopped(wakeup *w)
{
    pthread_mutex_lock(&w->mutex);
    const bool stopped = w->stopped;
    pthread_mutex_unlock(&w->mutex);
    return stopped;
}

/* The caller holds the mutex. */
static void sleep_until(wakeup *w, const bool *flag, int64_t timeout_ms)
{
    const int64_t deadline_ns = clock_monotonic_ns() + timeout_ms * 1000000;
    const struct timespec deadline = {deadline_ns / 1000000000, deadline_ns % 1000000000};
    for (int timed_out = 0; !*flag && !w->stopped && !timed_out;)
        timed_out = timeout_ms == WAKEUP_FOREVER
                        ? pthread_cond_wait(&w->changed, &w->mutex)
                        : pthread_cond_timedwait(&w->changed, &w->mutex, &deadline);
}

static bool wait_then_delay(wakeup *w, int64_t timeout_ms, int64_t delay_ms)
{
    pthread_mutex_lock(&w->mutex);
    sleep_until(w, &w->signalled, timeout_ms);
    if (delay_ms)
        sleep_until(w, &w->stopped, delay_ms);
    w->signalled = false;
    const bool stopped = w->stopped;
    pthread_mutex_unlock(&w->mutex);
    return !stopped;
}

bool wakeup_wait(wakeup *w, int64_t timeout_ms)
{
    return wait_then_delay(w, timeout_ms, 0);
}

bool wakeup_wait_delayed(wakeup *w, int64_t delay_ms)
{
    return wait_then_delay(w, WAKEUP_FOREVER, delay_ms);
}
