/* follow.h: queues runs for what is new on the branches that a project follows. */
#pragma once

#include "pipeline/stage_thread.h"

#define FOLLOW_SOURCE "follow"

enum { FOLLOW_MAX_COMMITS = 200 }; /* at a time, on one branch; the newest are taken */

/* Before the first poll: entries that were edited go on from where they were. False where the
 * store fails. */
bool follow_take_over_places(stage_thread *self);

/* `branches` is from git_branches(), just after a fetch. False if it yielded before the end. */
bool follow_branches(stage_thread *self, const cJSON *branches, const char *default_branch);

/* After a fetch that failed. An outage that lasts becomes one failed run, so that people see it. */
void follow_note_failure(stage_thread *self, const char *message);
