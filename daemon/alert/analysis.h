/* analysis.h: brings changes and alerts up to date with the series that the store lists as changed.
 * It computes in read transactions and writes in short ones. A series whose analysis a stop or a
 * crash interrupts stays listed. One thread at a time may run it. */
#pragma once

#include "store/store.h"
#include "util/wakeup.h"

/* Returns once nothing is left or `stop` is stopped. Sets `*worked` if it wrote anything. */
bool analysis_catch_up(store *db, wakeup *stop, bool *worked, kb_error *err);
