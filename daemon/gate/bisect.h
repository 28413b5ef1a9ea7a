/* bisect.h: finds the commit that caused a regression in history, one paired run at a time. These
 * functions only decide: pipeline/bisect_stage.c stores each step and queues its run. */
#pragma once

#include "gate/remeasure.h"
#include "util/git.h"

/* Starts the bisection, or learns from the run that has ended. It reads in a transaction of its
 * own, which ends before git runs. False where the store fails. */
bool bisect_step(bisection *bis, store *db, const git_repo *repo, kb_error *err);

wanted_run bisect_next_run(const bisection *bis);

void bisect_end(bisection *bis, bisect_outcome outcome, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
