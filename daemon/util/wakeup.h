/* wakeup.h: lets a thread sleep until there is something to do, or until it must stop.
 * A signal that comes while the thread is awake is kept for its next wait. */
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

enum { WAKEUP_FOREVER = -1 };

typedef struct {
    pthread_mutex_t mutex;
    pthread_cond_t changed;
    bool signalled, stopped;
} wakeup;

void wakeup_init(wakeup *w);
void wakeup_destroy(wakeup *w);

void wakeup_signal(wakeup *w);
void wakeup_stop(wakeup *w);
bool wakeup_stopped(wakeup *w);

/* Returns on a signal or after the time. False once stopped. */
bool wakeup_wait(wakeup *w, int64_t timeout_ms);
/* Returns `delay_ms` after a signal. Further signals in that time count as the same one. */
bool wakeup_wait_delayed(wakeup *w, int64_t delay_ms);
