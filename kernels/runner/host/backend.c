/* The CPU as a device. Every operation is done by the time it returns. */
#include <malloc.h>
#include <stdlib.h>

#include "base/machine.h"
#include "runner/backend.h"

static bool open_host(const char *uuid, backend_device *opened, cJSON *software, kb_error *err)
{
    (void)uuid, (void)software, (void)err;
    machine_cpu_model(opened->model, sizeof opened->model);
    opened->total_bytes = machine_total_bytes();
    opened->allocation_granule_bytes = 4096;
    return true;
}

static void *allocate(int64_t bytes)
{
    void *memory = NULL;
    return posix_memalign(&memory, 4096, (size_t)bytes) == 0 ? memory : NULL;
}

static void trim(void)
{
    malloc_trim(0);
}

static void copy(void *to, const void *from, int64_t bytes)
{
    memcpy(to, from, (size_t)bytes);
}

static bool finish(kb_error *err)
{
    (void)err;
    return true;
}

static void fill(const kb_view *view, uint64_t bits)
{
    const kb_view local = *view; /* A store of bytes could otherwise alias the view. */
    const int width = (int)kb_dtype_bytes(local.dtype);
    for (int64_t i = 0; i < local.end; i++)
        pass_fill(&local, i, width, bits);
}

static void draw(const kb_view *view, kb_draw how, uint64_t seed)
{
    for (int64_t i = 0; i < view->end; i++)
        pass_draw(view, i, how, seed);
}

static void alter(const kb_view *view, const alteration *how)
{
    for (int64_t i = 0; i < view->end; i++)
        pass_alter(view, i, how);
}

static scan_totals scan(const kb_view *view, scan_query query)
{
    scan_totals totals = scan_nothing();
    for (int64_t i = 0; i < view->end; i++)
        pass_scan(view, i, query, &totals);
    return totals;
}

static void copy_spots(const spot_query *query)
{
    for (int place = 0; place < SPOT_COUNT; place++)
        pass_copy_spot(query, place);
}

static void keep_farthest(const sample_comparison *pair)
{
    enum { STEP = 1024 };
    farthest_sample *farthest = pair->farthest;
    for (int i = 0; i < pair->count; i++) {
        const compared_part *part = &pair->parts[i];
        const int width = part->width;
        for (int64_t begin = 0; begin < part->count; begin += STEP) {
            const int64_t end = pass_earlier(begin + STEP, part->count), at = begin * width;
            if (memcmp(part->now + at, part->first + at, (size_t)(end * width - at)) == 0)
                continue;
            const uint64_t distance = pass_distance(part, begin, end);
            if (distance > farthest->current[i])
                farthest->current[i] = distance;
        }
    }
    pass_rank_sample(pair);
    for (int i = 0; i < pair->count && farthest->sample_number == pair->sample_number; i++) {
        const compared_part *part = &pair->parts[i];
        copy(part->farthest, part->now, part->count * part->width);
    }
}

static void compare(const comparison *pair, error_totals *blocks)
{
    for (int64_t i = 0; i < pair->count; i++) {
        error_totals *block = &blocks[i / ERROR_BLOCK_ELEMENTS];
        if (i % ERROR_BLOCK_ELEMENTS == 0)
            *block = errors_nothing();
        pass_compare(pair, i, block);
    }
}

const backend host_backend = {
    .kind_name = "host",
    .kind = KB_HOST,
    .timer = &host_timer,
    .open = open_host,
    .finish = finish,
    .allocate = allocate,
    .release = free,
    .free_bytes = machine_free_bytes,
    .held_bytes = machine_own_bytes,
    .trim = trim,
    .copy = copy,
    .fill = fill,
    .draw = draw,
    .alter = alter,
    .scan = scan,
    .copy_spots = copy_spots,
    .keep_farthest = keep_farthest,
    .compare = compare,
};
