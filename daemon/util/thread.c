#include "util/thread.h"

#include <string.h>

bool thread_start(pthread_t *thread, void *(*run)(void *), void *context, kb_error *err)
{
    const int cause = pthread_create(thread, NULL, run, context);
    return cause == 0 ||
           error_set(err, ERROR_INTERNAL, "cannot start a thread: %s", strerror(cause));
}
