/* retention.h: a thread that applies the `keep_` settings, at the start and then every
 * hour. With neither set, it ends at once. */
#pragma once

#include "service/service.h"

typedef struct retention_thread retention_thread;

retention_thread *retention_start(const service *svc, kb_error *err);
void retention_stop(retention_thread *s); /* frees it; accepts NULL */
