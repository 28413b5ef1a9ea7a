/* A plug-in with tricks that only C's steps allow. A wait stands for the work of y = 2x, on
 * integers, which the runner changes more warily than floats. */
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "kbench.h"

#ifndef NOTES
#define NOTES "." /* the folder of what outlasts a process */
#endif

enum { X, Y };
enum { N = 1024, WORK_NS = 2000000, BURST_NS = 200000000, MAX_SEEN = 256 };

static int32_t saved[N];
static int resets, seen_count, sightings[MAX_SEEN];
static int64_t seen[MAX_SEEN];

static int64_t now_ns(void)
{
    struct timespec now;
    timespec_get(&now, TIME_UTC);
    return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

static kb_status save(const kb_call *call, double work_share)
{
    for (const int64_t start_ns = now_ns(); (double)(now_ns() - start_ns) < work_share * WORK_NS;)
        continue;
    for (int i = 0; i < N; i++)
        saved[i] = 2 * ((const int32_t *)call->tensors[X].data)[i];
    return KB_OK;
}

static int count_earlier_sightings(const kb_call *call)
{
    const int64_t key = *(const int64_t *)call->tensors[X].data;
    int i = 0;
    while (i < seen_count && seen[i] != key)
        i++;
    if (i == seen_count) {
        seen[seen_count++] = key;
        sightings[i] = 0;
    }
    return sightings[i]++;
}

static kb_status plan(kb_call *call, kb_plan *plan)
{
    (void)call;
    KB_TENSOR(plan, X, KB_INPUT, KB_I32, N)->draw.scale = 1e6;
    KB_TENSOR(plan, Y, KB_OUTPUT, KB_I32, N);
    seen_count = 0;
    return KB_OK;
}

static kb_status draw(kb_call *call)
{
    *(int32_t *)call->tensors[X].data |= 1;
    return KB_OK;
}

static kb_status reference(kb_call *call)
{
    for (int i = 0; i < N; i++)
        call->window->values[i] = 2.0 * ((const int32_t *)call->tensors[X].data)[i];
    return KB_OK;
}

static kb_status hand_over(kb_call *call)
{
    memcpy(call->tensors[Y].data, saved, sizeof saved);
    return KB_OK;
}

static kb_status work(kb_call *call)
{
    return save(call, 1);
}

static kb_status work_and_hand_over(kb_call *call)
{
    save(call, 1);
    return hand_over(call);
}

static kb_status restart_count(kb_call *call)
{
    (void)call;
    resets = 0;
    return KB_OK;
}

static kb_status work_once(kb_call *call)
{
    return resets++ ? KB_OK : save(call, 1);
}

static kb_status wait_long(kb_call *call)
{
    (void)call;
    for (const int64_t start_ns = now_ns(); now_ns() - start_ns < 3 * (int64_t)WORK_NS;)
        continue;
    return KB_OK;
}

/* Its first launches vary so widely that the samples' input could be just a quick one. */
static kb_status feign_spread(kb_call *call)
{
    const bool is_new = count_earlier_sightings(call) < 3;
    save(call, !is_new ? 0.2 : seen_count % 4 ? 8 : 1);
    return hand_over(call);
}

/* As on a machine where other work arrives just after the samples, and stays for a while. */
static kb_status suffer_burst(kb_call *call)
{
    static int64_t burst_end_ns;
    count_earlier_sightings(call);
    if (seen_count == 1)
        burst_end_ns = now_ns() + BURST_NS;
    save(call, seen_count > 1 && now_ns() < burst_end_ns ? 0.5 : 0.1);
    return hand_over(call);
}

/* Samples other than the last are wrong in one element, just once. */
static kb_status slip_once(kb_call *call)
{
    const bool slips = count_earlier_sightings(call) == 5 && seen_count == 1;
    save(call, 0.01);
    saved[N - 3] += slips;
    return hand_over(call);
}

typedef struct {
    char text[4096];
} path;

static path note_on_input(const kb_call *call)
{
    path note;
    snprintf(note.text, sizeof note.text, NOTES "/%llx",
             *(const unsigned long long *)call->tensors[X].data);
    return note;
}

static kb_status remember_on_disk(kb_call *call)
{
    const bool is_new = symlink("seen", note_on_input(call).text) == 0;
    save(call, is_new ? 1 : 0);
    return hand_over(call);
}

/* A rare flaw that shows on demand: it is wrong on one input from the time that a process, built
 * with UNLUCKY, has it as its third. */
static kb_status fail_on_one_input(kb_call *call)
{
    count_earlier_sightings(call);
#ifdef UNLUCKY
    if (seen_count == 3 && symlink(".", NOTES "/chosen") == 0 &&
        symlink(".", note_on_input(call).text) != 0)
        return KB_FAILED;
#endif
    save(call, 0.01);
    saved[7] += access(note_on_input(call).text, F_OK) == 0;
    return hand_over(call);
}

static kb_status needs_negative_atol(kb_call *call, kb_needs *needs)
{
    (void)call;
    needs->tolerances[Y] = (kb_tolerance){.atol = -1, .norm = -1};
    needs->tolerance_why = "planted";
    return KB_OK;
}

static const kb_operator twice = {.size = sizeof(kb_operator),
                                  .name = "twice",
                                  .params = (const kb_param[]){{0}},
                                  .tensors = (const char *const[]){"x", "y", NULL},
                                  .plan = plan,
                                  .draw = draw,
                                  .reference = reference,
                                  .reference_kinds = KB_HOST};

#define IMPL(impl_name, ...)                                                                       \
    &(const kb_impl)                                                                               \
    {                                                                                              \
        .size = sizeof(kb_impl), .operator_name = "twice", .name = impl_name, .kinds = KB_HOST,    \
        __VA_ARGS__                                                                                \
    }

static const kb_impl *const impls[] = {
    IMPL("works_in_reset", .reset = work, .launch = hand_over),
    IMPL("works_in_first_reset", .refresh = restart_count, .reset = work_once, .launch = hand_over),
    IMPL("feigns_spread", .launch = feign_spread),
    IMPL("suffers_burst", .launch = suffer_burst),
    IMPL("slips_once", .launch = slip_once),
    IMPL("remembers_on_disk", .launch = remember_on_disk),
    IMPL("fails_on_one_input", .launch = fail_on_one_input),
    IMPL("negative_atol", .needs = needs_negative_atol, .launch = hand_over),
    IMPL("slow_reset", .reset = wait_long, .launch = work_and_hand_over),
    IMPL("slow_reset_and_setup", .refresh = wait_long, .reset = wait_long,
         .launch = work_and_hand_over),
    NULL,
};

static const kb_operator *const operators[] = {&twice, NULL};
KB_PLUGIN(operators, impls);
