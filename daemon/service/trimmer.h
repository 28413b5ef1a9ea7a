/* trimmer.h: the thread that gives memory back to the system a moment after any work, and else
 * sleeps. It hears of events by itself, and is told of other work. */
#pragma once

#include "service/service.h"

typedef struct trimmer trimmer;

/* Sets how the process allocates, so start it before any other thread. */
trimmer *trimmer_start(const service *svc, kb_error *err);
void trimmer_stop(trimmer *t); /* accepts NULL */

void trimmer_note_work(trimmer *t);
