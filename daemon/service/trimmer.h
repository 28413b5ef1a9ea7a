/* trimmer.h: the thread that returns free memory to the system a moment after any work. Every
 * event wakes it. For work that causes no event, signal its `wake`. */
#pragma once

#include "service/service_thread.h"

/* Sets how the process allocates, so start it before any other thread. */
service_thread *trimmer_start(const service *svc, kb_error *err);
