/* clock.h: the two clocks. */
#pragma once

#include <stdint.h>

int64_t clock_monotonic_ns(void); /* for durations and deadlines */
int64_t clock_epoch_ms(void);     /* for what is stored and shown */
