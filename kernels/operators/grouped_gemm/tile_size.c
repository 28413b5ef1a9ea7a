/* Chooses the tile size of `tuned`. Large tiles load the fewest bytes per flop. Small tiles fill
 * the SMs on small shapes, and waste less on short groups. */
#include "grouped_gemm.h"

/* `cycles` is the cost of one step of 64 along k. The tensor cores set it for the largest tile. For
 * the others, L2 bandwidth does: about 60 bytes per SM per cycle. */
static const struct {
    int64_t rows, columns, cycles;
    const char *report;
} sizes[TILE_SIZE_COUNT] = {
    [TILE_64_BY_64] = {64, 64, 270, "{\"config\": {\"tile\": \"64x64\"}}"},
    [TILE_64_BY_128] = {64, 128, 400, "{\"config\": {\"tile\": \"64x128\"}}"},
    [TILE_128_BY_256] = {128, 256, 1024, "{\"config\": {\"tile\": \"128x256\"}}"},
};

static int64_t divide_up(int64_t count, int64_t by)
{
    return (count + by - 1) / by;
}

/* The offsets are on the device, so the estimate assumes groups of equal size. */
static int64_t estimated_cycles(const gemm_shape *s, tile_size size, int sm_count)
{
    const int64_t groups = s->groups < s->m ? s->groups : s->m;
    const int64_t down = groups * divide_up(s->m, groups * sizes[size].rows);
    const int64_t tiles = down * divide_up(s->n, sizes[size].columns);
    return divide_up(tiles, sm_count) * sizes[size].cycles;
}

tile_size grouped_gemm_choose_tile(const kb_call *call)
{
    const gemm_shape s = gemm_shape_of(call);
    const int sm_count = call->device->sm_count;
    tile_size best = TILE_64_BY_64;
    for (tile_size size = TILE_64_BY_128; size < TILE_SIZE_COUNT; size++)
        if (estimated_cycles(&s, size, sm_count) < estimated_cycles(&s, best, sm_count))
            best = size;
    return best;
}

const char *grouped_gemm_report_tile(kb_call *call)
{
    return sizes[grouped_gemm_choose_tile(call)].report;
}
