/* A row of o is an average, so its size falls as 1 / sqrt(keys seen). Under a mask the few rows
 * with few keys would dominate the norm error, and a kernel that wrote zeros in the other rows
 * would pass. So the values that those few rows see are scaled down, until all rows have about one
 * size. */
#include "kbench_math.h"
#include "sdpa_fp8.h"

typedef struct {
    sdpa_shape shape;
    kb_view v;
} drawn;

KB_FUNCTION int32_t keys_seen_by(attention_mask mask, int32_t query)
{
    const token_range keys = mask_keys_of(mask, query, 1);
    return keys.end - keys.first;
}

KB_FUNCTION void level_value(const drawn *in, int64_t value)
{
    const sdpa_shape *s = &in->shape;
    const token_range queries = mask_queries_of(s->mask, (int32_t)(value / s->hk % s->mask.sk), 1);
    if (queries.first == queries.end)
        return;
    const double shortest_row = fmin((double)keys_seen_by(s->mask, queries.first),
                                     (double)keys_seen_by(s->mask, queries.end - 1));
    const double factor = sqrt(shortest_row / sdpa_widest_row(s->mask));
    for (int64_t i = value * s->d; factor < 1 && i < (value + 1) * s->d; i++)
        kb_store(&in->v, i, factor * kb_load(&in->v, i));
}

KB_DEFINE_LOOP(level_values, drawn, level_value)

kb_status sdpa_fp8_draw(kb_call *call)
{
    const drawn in = {.shape = sdpa_shape_of(call), .v = kb_reader(call, V)};
    return level_values(call, &in,
                        kb_units(call, in.shape.batch, (int64_t)in.shape.mask.sk * in.shape.hk));
}
