/* leftovers.h: processes that a service's children have left: those whose supervisor was killed
 * too, and the daemons of git and ssh. They are known by a variable that all children inherit. */
#pragma once

#define LEFTOVERS_VARIABLE "KBENCHD_STARTED_BY"

/* Marks all later children as this data folder's. Call it with the folder locked, and before any
 * thread starts. */
void leftovers_mark(const char *data_folder);

/* Returns when no marked process is left, or with a warning in the log if one cannot be killed. */
void leftovers_kill(void);
