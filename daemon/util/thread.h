/* thread.h: starts a thread, or says why it could not. The caller joins it. */
#pragma once

#include <pthread.h>

#include "base/error.h"

bool thread_start(pthread_t *thread, void *(*run)(void *), void *context, kb_error *err);
