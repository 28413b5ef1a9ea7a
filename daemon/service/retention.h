/* retention.h: a thread that applies the `keep_` settings, at the start and then every
 * hour. With neither set, it ends at once. */
#pragma once

#include "service/service_thread.h"

service_thread *retention_start(const service *svc, kb_error *err);
