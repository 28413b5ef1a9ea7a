/* stages.h: for each git project, the two threads that take its runs through the stages before the
 * device. One fetches and the other builds, so a long build does not delay a look at the
 * repository. A third confirms and bisects its regressions; the built-in project has only that
 * one. */
#pragma once

#include "service/service.h"

typedef struct stages stages;

/* Also makes each project's folders, and checks what it follows. */
stages *stages_start(const service *svc, kb_error *err);

/* Ends the builds in progress, which begin again after the next start. Accepts NULL. */
void stages_stop(stages *all);
