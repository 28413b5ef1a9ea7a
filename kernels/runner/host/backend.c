/* The CPU as a device. Every operation is done by the time it returns. */
#include <malloc.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/machine.h"
#include "runner/backend.h"

#define CALIBRATION_BYTES ((int64_t)32 << 20)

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

static bool calibrate(cJSON *limits, int64_t free_bytes, kb_error *err)
{
    (void)err;
    char *buffer = free_bytes >= 2 * CALIBRATION_BYTES ? allocate(2 * CALIBRATION_BYTES) : NULL;
    if (!buffer)
        return true; /* Results then have no share of the limit. */
    memset(buffer, 1, 2 * CALIBRATION_BYTES);
    double min_ns = INFINITY;
    for (int i = 0; i < 3; i++) {
        const int64_t start_ns = clock_monotonic_ns();
        copy(buffer + CALIBRATION_BYTES, buffer, CALIBRATION_BYTES);
        __asm__ volatile("" : : "r"(buffer) : "memory"); /* Nobody reads the copy. */
        min_ns = fmin(min_ns, (double)(clock_monotonic_ns() - start_ns));
    }
    json_set_number(limits, "copy_tb_per_s", (double)(2 * CALIBRATION_BYTES) / min_ns / 1e3);
    free(buffer);
    return true;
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

static scan_totals scan(const kb_view *view, scan_query query)
{
    scan_totals totals = scan_nothing();
    for (int64_t i = 0; i < view->end; i++)
        pass_scan(view, i, query, &totals);
    return totals;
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
    .calibrate = calibrate,
    .finish = finish,
    .allocate = allocate,
    .release = free,
    .free_bytes = machine_free_bytes,
    .held_bytes = machine_own_bytes,
    .trim = trim,
    .copy = copy,
    .fill = fill,
    .draw = draw,
    .scan = scan,
    .compare = compare,
};
