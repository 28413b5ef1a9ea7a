/* sender.h: the thread of one destination. It sends its deliveries in order, and backs off. */
#pragma once

#include "notify/destination.h"

void *sender_run(void *to); /* until the destination's wakeup is stopped */
