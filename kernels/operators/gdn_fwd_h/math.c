/* The state passing as a plain loop. A unit of work is one value index of one head: it follows that
 * column of the state through all chunks. */
#include "gdn_fwd_h.h"
#include "kbench_math.h"

enum { RUN = 32 };

typedef struct {
    fwd_h_shape shape;
    kb_view k, w, u, g, h;
} passing;

/* Only a few threads run here, so load latency dominates. With the dtype a compile-time constant
 * the compiler keeps many loads in flight, which makes checking several times faster. */
KB_FUNCTION kb_real dot(const kb_view *view, int64_t first, int64_t stride, const kb_real *with,
                        int count)
{
    kb_real sum = 0;
    int i = 0;
    for (; view->dtype == KB_BF16 && i + RUN <= count; i += RUN)
        for (int j = 0; j < RUN; j++)
            sum += (kb_real)kb_load_at(view->data, KB_BF16, first + (i + j) * stride) * with[i + j];
    for (; i < count; i++)
        sum += kb_load(view, first + i * stride) * with[i];
    return sum;
}

/* `first` is the flat index of the chunk's first token in [batch, t, heads]. */
KB_FUNCTION void pass_chunk(const passing *p, int64_t first, int64_t d, kb_real *state)
{
    const fwd_h_shape *s = &p->shape;
    const kb_real last_g = kb_load(&p->g, first + (int64_t)(s->chunk - 1) * s->heads);
    kb_real corrections[MAX_VECTOR_LENGTH];
    for (int64_t i = 0; i < s->chunk; i++) {
        const int64_t token = first + i * s->heads;
        const kb_real recalled = dot(&p->w, token * s->dk, 1, state, s->dk);
        corrections[i] =
            (kb_load(&p->u, token * s->dv + d) - recalled) * kb_exp(last_g - kb_load(&p->g, token));
    }
    const kb_real carried = kb_exp(last_g);
    for (int64_t c = 0; c < s->dk; c++)
        state[c] = carried * state[c] +
                   dot(&p->k, first * s->dk + c, (int64_t)s->heads * s->dk, corrections, s->chunk);
}

KB_FUNCTION void follow_column(const passing *p, int64_t unit)
{
    const fwd_h_shape *s = &p->shape;
    const int64_t d = unit % s->dv, j = unit / s->dv % s->heads, n = unit / s->dv / s->heads;
    kb_real state[MAX_VECTOR_LENGTH] = {0};
    for (int64_t z = 0; z < s->chunks; z++) {
        const int64_t matrix = (n * s->chunks + z) * s->heads + j;
        for (int64_t c = 0; c < s->dk; c++)
            kb_store(&p->h, (matrix * s->dk + c) * s->dv + d, state[c]);
        if (z + 1 < s->chunks) /* Only the last chunk can be partial, and it is skipped. */
            pass_chunk(p, (n * s->t + z * s->chunk) * s->heads + j, d, state);
    }
}

KB_DEFINE_LOOP(follow_columns, passing, follow_column)

kb_status KB_MATH(gdn_fwd_h)(kb_call *call)
{
    const passing p = {.shape = fwd_h_shape_of(call),
                       .k = kb_reader(call, K),
                       .w = kb_reader(call, W),
                       .u = kb_reader(call, U),
                       .g = kb_reader(call, G),
                       .h = kb_writer(call, H)};
    return follow_columns(call, &p,
                          kb_units(call, p.shape.batch, (int64_t)p.shape.heads * p.shape.dv));
}
