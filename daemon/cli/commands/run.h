/* run.h: what `run` shares with `fuzz`: all that comes before the first case. */
#pragma once

#include "cli/local.h"
#include "exec/case_runner.h"

/* clang-format off */
#define RUN_CASE_OPTIONS                                                                           \
    {.name = "device", .value = "ID", .repeats = true,                                             \
     .help = "an id, a model, `cuda` or `all`; may be repeated (default: cuda, else host)"},     \
    {.name = "filter", .value = "TEXT", .help = "only the cases that match every word"}
#define RUN_BUILD_OPTIONS                                                                          \
    {.name = "python", .value = "PATH", .help = "the interpreter for Python kernels and scripts"}, \
    {.name = "no-build", .help = "skip the project's build and use the previous one"},                          \
    {.name = "retune", .help = "first empty the Triton and Inductor caches"}
/* clang-format on */

/* `jobs` has an array of cases for each of the `choices`. */
typedef exit_status run_jobs_fn(const local_project *local, const suite *s, const cJSON *jobs,
                                const device_choice *choices, const cli_args *args);

/* Builds the project, reads the suite and expands it for each device. The command needs the options
 * above, SETUP_OPTIONS and `seed`. */
exit_status run_plan_then(const cli_args *args, run_jobs_fn *then);

/* Names the runner that a signal interrupts. Give NULL before freeing it. */
void run_interrupt_on_signal(case_runner *cr);
