/* decays.h: for the draw.c files of the two Mamba-2 operators. */
#ifndef KB_COMMON_MAMBA2_DECAYS_H
#define KB_COMMON_MAMBA2_DECAYS_H

#include "common/mamba2/shape.h"
#include "kbench_math.h"

typedef struct {
    kb_view da;
    int64_t chunk;
} log_decays;

KB_FUNCTION void sum_tile(const log_decays *decays, int64_t tile)
{
    double sum = 0;
    for (int64_t i = tile * decays->chunk; i < (tile + 1) * decays->chunk; i++) {
        sum += kb_load(&decays->da, i);
        kb_store(&decays->da, i, sum);
    }
}

KB_DEFINE_LOOP(sum_tiles, log_decays, sum_tile)

/* Replaces the per-token log decays in the tensor `da` with their running sum within each chunk. */
static inline kb_status mamba2_sum_log_decays(kb_call *call, int da)
{
    const mamba2_shape shape = mamba2_shape_of(call);
    const log_decays decays = {.da = kb_reader(call, da), .chunk = shape.chunk};
    return sum_tiles(call, &decays, kb_units(call, mamba2_tile_count(&shape), 1));
}

#endif
