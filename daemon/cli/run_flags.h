/* run_flags.h: the options that `trigger`, `gate` and `backfill` share, and the request that they
 * make. */
#pragma once

#include "base/json.h"
#include "cli/command.h"

/* Rows for a table of cli_option. */
/* clang-format off */
#define RUN_WORK_FLAGS                                                                             \
    {.name = "url", .value = "URL", .help = "the service (default http://127.0.0.1:8470)",         \
     .env = "KBENCHD_URL"},                                                                        \
    {.name = "suite", .value = "NAME", .help = "the suite to run"},                                \
    {.name = "device", .value = "ID", .help = "an id, a model, cuda or all; may be repeated",        \
     .repeats = true},                                                                             \
    {.name = "filter", .value = "TEXT", .help = "only the cases that match"},                      \
    {.name = "project", .value = "NAME", .help = "the project"}

#define RUN_FLAGS                                                                                  \
    RUN_WORK_FLAGS,                                                                                \
    {.name = "branch", .value = "NAME", .help = "the branch that the results belong to"},          \
    {.name = "base", .value = "REF", .help = "the base: the commit to compare with, in a paired run"},                   \
    {.name = "merge-base", .help = "use the merge base with --base, or with the default branch"},    \
    {.name = "ignore-paths", .help = "also measure benchmarks whose paths did not change"},        \
    {.name = "priority", .value = "N", .help = "-100 to 100; a higher one goes first"},            \
    {.name = "retune", .help = "first empty the Triton and Inductor caches"},              \
    {.name = "idempotency-key", .value = "KEY", .help = "repeating a key returns the same run, and queues no other"}
/* clang-format on */

/* Fills in the fields of RUN_WORK_FLAGS. */
bool run_flags_to_work(const cli_args *args, cJSON *request, kb_error *err);

/* Fills in the body of POST runs, which may hold a default `suite`. `commit` may be NULL. */
bool run_flags_to_request(const cli_args *args, const char *commit, cJSON *request, kb_error *err);
