/* A chunk's contribution to the state, as a plain loop. A unit of work is one element of
 * `states`. */
#include "kbench_math.h"
#include "mamba2_chunk_state.h"

typedef struct {
    mamba2_shape shape;
    kb_view bm, x, dt, da, states;
} chunk_state;

KB_FUNCTION void sum_element(const chunk_state *op, int64_t unit)
{
    const mamba2_shape *s = &op->shape;
    const int64_t d = unit % s->n, c = unit / s->n % s->p, tile = unit / s->n / s->p;
    const int64_t head = tile % s->heads, group = head / s->group_heads;
    const int64_t z = tile / s->heads % s->chunks, sequence = tile / s->heads / s->chunks;
    const int64_t first_token = sequence * s->t + z * s->chunk;
    const int64_t first_step = (sequence * s->heads + head) * s->t + z * s->chunk;
    const kb_real at_end = kb_load(&op->da, first_step + s->chunk - 1);

    kb_real sum = 0;
    for (int64_t l = 0; l < s->chunk; l++) {
        const int64_t token = first_token + l, step = first_step + l;
        sum += kb_exp(at_end - kb_load(&op->da, step)) * kb_load(&op->dt, step) *
               kb_load(&op->x, (token * s->heads + head) * s->p + c) *
               kb_load(&op->bm, (token * s->groups + group) * s->n + d);
    }
    kb_store(&op->states, unit, sum);
}

KB_DEFINE_LOOP(sum_elements, chunk_state, sum_element)

kb_status KB_MATH(mamba2_chunk_state)(kb_call *call)
{
    const chunk_state op = {.shape = mamba2_shape_of(call),
                            .bm = kb_reader(call, BM),
                            .x = kb_reader(call, X),
                            .dt = kb_reader(call, DT),
                            .da = kb_reader(call, DA),
                            .states = kb_writer(call, STATES)};
    const int64_t tile_elements = (int64_t)op.shape.p * op.shape.n;
    return sum_elements(call, &op, kb_units(call, mamba2_tile_count(&op.shape), tile_elements));
}
