/* profile.h: `kbenchd run --profile`: one launch of one case, under a profiler. */
#pragma once

#include "cli/local.h"

/* `jobs` has an array of cases for each choice, which must come to one case. `profiler` is a shell
 * command to put before the runner; NULL is Nsight Compute, writing a report in the working folder.
 */
exit_status profile_case(const local_project *local, const cJSON *jobs,
                         const device_choice *choices, const char *profiler);
