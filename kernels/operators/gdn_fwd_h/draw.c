/* Post-processes the generated k, w and g. `normal` resembles a real model: unit keys, a w that
 * cannot amplify the state, and log decays summed within each chunk. `upstream` has an orthonormal
 * w in each chunk, and sums the log decays along the whole sequence. */
#include "gdn_fwd_h.h"
#include "kbench_math.h"

typedef struct {
    fwd_h_shape shape;
    kb_view k, w, g;
    bool upstream;
} drawn;

KB_FUNCTION void sum_decays(const drawn *in, int64_t sequence)
{
    const fwd_h_shape *s = &in->shape;
    double sum = 0;
    for (int64_t i = 0; i < s->t; i++) {
        const int64_t token = (sequence / s->heads * s->t + i) * s->heads + sequence % s->heads;
        sum = kb_load(&in->g, token) + (in->upstream || i % s->chunk != 0 ? sum : 0);
        kb_store(&in->g, token, sum);
    }
}

KB_FUNCTION void derive_from_key(const drawn *in, int64_t token)
{
    const fwd_h_shape *s = &in->shape;
    const int64_t first = token * s->dk, end = first + s->dk;
    double squares = 0;
    for (int64_t i = first; i < end; i++)
        squares += kb_load(&in->k, i) * kb_load(&in->k, i);
    /* The expected largest singular value of a chunk of random unit keys, for large sizes. */
    const double gain = 1 + sqrt((double)s->chunk / s->dk);
    for (int64_t i = first; squares > 0 && i < end; i++) {
        const double unit = kb_load(&in->k, i) / sqrt(squares);
        kb_store(&in->k, i, unit);
        kb_store(&in->w, i, unit / (gain * gain));
    }
}

typedef struct {
    int64_t first, count, length, vector_stride, element_stride;
} vectors;

KB_FUNCTION void orthonormalise_vector(const kb_view *w, vectors all, int64_t index)
{
    double own[MAX_VECTOR_LENGTH];
    const int64_t first = all.first + index * all.vector_stride;
    for (int64_t e = 0; e < all.length; e++)
        own[e] = kb_load(w, first + e * all.element_stride);
    for (int64_t other = all.first; other < first; other += all.vector_stride) {
        double overlap = 0;
        for (int64_t e = 0; e < all.length; e++)
            overlap += own[e] * kb_load(w, other + e * all.element_stride);
        for (int64_t e = 0; e < all.length; e++)
            own[e] -= overlap * kb_load(w, other + e * all.element_stride);
    }
    double squares = 0;
    for (int64_t e = 0; e < all.length; e++)
        squares += own[e] * own[e];
    for (int64_t e = 0; squares > 0 && e < all.length; e++)
        kb_store(w, first + e * all.element_stride, own[e] / sqrt(squares));
}

/* Orthonormalises the rows of a chunk's w, or its columns if it has more than dk rows. */
KB_FUNCTION void orthonormalise_chunk(const drawn *in, int64_t unit)
{
    const fwd_h_shape *s = &in->shape;
    const int64_t j = unit % s->heads, z = unit / s->heads % s->chunks;
    const int64_t n = unit / s->heads / s->chunks, left = s->t - z * s->chunk;
    const int64_t tokens = left < s->chunk ? left : s->chunk, row = (int64_t)s->heads * s->dk;
    const int64_t first = (n * s->t + z * s->chunk) * row + j * s->dk;
    const vectors rows = {first, tokens, s->dk, row, 1}, columns = {first, s->dk, tokens, 1, row};
    const vectors all = tokens <= s->dk ? rows : columns;
    for (int64_t i = 0; i < all.count; i++)
        orthonormalise_vector(&in->w, all, i);
}

KB_DEFINE_LOOP(sum_all_decays, drawn, sum_decays)
KB_DEFINE_LOOP(derive_from_keys, drawn, derive_from_key)
KB_DEFINE_LOOP(orthonormalise_chunks, drawn, orthonormalise_chunk)

kb_status gdn_fwd_h_draw(kb_call *call)
{
    const drawn in = {.shape = fwd_h_shape_of(call),
                      .k = kb_reader(call, K),
                      .w = kb_reader(call, W),
                      .g = kb_reader(call, G),
                      .upstream = call->params[INPUTS].integer == INPUTS_UPSTREAM};
    const int64_t sequences = (int64_t)in.shape.batch * in.shape.heads;
    const kb_status status = sum_all_decays(call, &in, kb_units(call, sequences, 1));
    if (status != KB_OK)
        return status;
    return in.upstream
               ? orthonormalise_chunks(call, &in, kb_units(call, sequences, in.shape.chunks))
               : derive_from_keys(call, &in, kb_units(call, sequences, in.shape.t));
}
