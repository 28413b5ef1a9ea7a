/* host.h: the parts of the host backend. */
#pragma once

#include "runner/backend.h"

extern const timer host_timer;

void *host_allocate(int64_t bytes);
int64_t host_total_bytes(void);
int64_t host_free_bytes(void);
int64_t host_held_bytes(void);
void host_trim(void);
