#include "device/slurm.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "util/digest.h"

enum { COMMAND_TIMEOUT_S = 30, MAX_OUTAGE_MINUTES = 30, ASK_AGAIN_MS = 1000 };

static const child_watch unwatched = {.interrupt_fd = -1};

slurm_name slurm_new_name(void)
{
    slurm_name name;
    snprintf(name.text, sizeof name.text, "kbenchd-%.16s", random_secret().text);
    return name;
}

/* The node need not have our working folder. */
static void add_one_task(strv *argv)
{
    strv_add_all(argv, STRV("srun", "--nodes=1", "--ntasks=1", "--chdir=/"));
}

void slurm_add_allocation(strv *argv, const config_slurm *pool, const char *name)
{
    add_one_task(argv);
    strv_addf(argv, "--job-name=%s", name);
    if (pool->partition)
        strv_addf(argv, "--partition=%s", pool->partition);
    if (pool->gres)
        strv_addf(argv, "--gres=%s", pool->gres);
    if (pool->time_limit_ms)
        strv_addf(argv, "--time=%" PRId64, pool->time_limit_ms / 60000);
    strv_add_all(argv, pool->options.items);
}

/* srun refuses these beside --overlap, or they say when the allocation may start. It ignores the
 * other options that mean nothing to a step, such as --account. */
static bool is_for_allocation_only(const char *option)
{
    const size_t length = strcspn(option, "=");
    for (const char *const *name = STRV("--exclusive", "--oversubscribe", "--begin", "--deadline",
                                        "--dependency", "--hold", "--immediate", "--time-min");
         *name; name++) {
        if (strlen(*name) == length && strncmp(option, *name, length) == 0)
            return true;
    }
    return false;
}

void slurm_add_step(strv *argv, const config_slurm *pool, const char *job_id)
{
    add_one_task(argv);
    strv_addf(argv, "--jobid=%s", job_id);
    strv_add_all(argv, STRV("--overlap", "--quiet"));
    for (size_t i = 0; i < pool->options.count; i++) {
        if (!is_for_allocation_only(pool->options.items[i]))
            strv_add(argv, pool->options.items[i]);
    }
}

static bool ask(const char *const *argv, const child_watch *watch, text_buffer *output,
                kb_error *err)
{
    return child_run(argv[0], &(child_options){.argv = argv}, COMMAND_TIMEOUT_S,
                     &(child_watch){.interrupt_fd = watch->interrupt_fd}, output, err)
               .outcome == CHILD_SUCCEEDED;
}

/* Slurm's commands exit with 1 for every failure, so only their text tells the cause. */
static bool is_outage(const char *message)
{
    return strstr(message, "Unable to contact slurm controller") ||
           strstr(message, "Socket timed out") || strstr(message, "Zero Bytes were transmitted");
}

static bool ask_through_outage(const char *const *argv, const child_watch *watch,
                               text_buffer *output, kb_error *err)
{
    const int64_t end_ns = clock_monotonic_ns() + MAX_OUTAGE_MINUTES * INT64_C(60000000000);
    for (bool first = true; !ask(argv, watch, output, err); first = false) {
        if (!is_outage(err->message) || clock_monotonic_ns() > end_ns)
            return false;
        if (first)
            child_watch_note(watch, "Slurm's controller does not answer; waiting up to %d minutes",
                             MAX_OUTAGE_MINUTES);
        if (child_watch_interrupted(watch, ASK_AGAIN_MS))
            return false;
    }
    return true;
}

void slurm_await_controller(const child_watch *watch)
{
    ask_through_outage(STRV("squeue", "--noheader", "--me"), watch, NULL, &(kb_error){0});
}

bool slurm_step_failed_to_start(const char *failure)
{
    return failure && (strstr(failure, "srun: error: Unable to confirm allocation") ||
                       strstr(failure, "srun: error: Unable to create step"));
}

bool slurm_check_pool(const config_slurm *pool, kb_error *err)
{
    strv argv = {0};
    slurm_add_allocation(&argv, pool, slurm_new_name().text);
    strv_add_all(&argv, STRV("--test-only", "true"));
    const bool ok = ask(argv.items, &unwatched, NULL, err);
    strv_free(&argv);
    return ok;
}

bool slurm_job_is_running(const char *job_id, const child_watch *watch, kb_error *err)
{
    text_buffer output = {0};
    const bool answered = ask_through_outage(
        STRV("squeue", "--noheader", "--states=all", "--format=%T", "--jobs", job_id), watch,
        &output, err);
    char *state = text_take(&output);
    state[strcspn(state, "\n")] = '\0';
    const bool running =
        answered ? text_equal(state, "RUNNING") : !strstr(err->message, "Invalid job id");
    if (!running)
        error_set(err, ERROR_UNAVAILABLE, "Slurm says that it is %s", *state ? state : "gone");
    free(state);
    return running;
}

bool slurm_cancel(const char *name, kb_error *err)
{
    return ask(STRV("scancel", "--quiet", "--name", name), &unwatched, NULL, err);
}
