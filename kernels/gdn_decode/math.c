/* The gated delta rule as the obvious loop. A unit is one value index of one head: no other
 * reads or writes its dk elements of the state. */
#include "gdn_decode.h"
#include "kbench_math.h"

typedef struct {
    gdn_shape shape;
    kb_view q, k, v, a, b, a_log, dt_bias, state, new_state, out;
} step;

/* What the head's q or k is multiplied by. */
KB_FUNCTION kb_real normaliser(const gdn_shape *shape, const kb_view *vector, int64_t first)
{
    if (!shape->l2norm)
        return 1;
    kb_real squares = 0;
    for (int64_t c = 0; c < shape->dk; c++) {
        const kb_real x = kb_load(vector, first + c);
        squares += x * x;
    }
    return 1 / kb_sqrt(squares + (kb_real)GDN_NORM_GUARD);
}

KB_FUNCTION kb_real decay(const step *s, int64_t head)
{
    const int64_t j = head % s->shape.hv;
    const kb_real x = kb_load(&s->a, head) + kb_load(&s->dt_bias, j);
    const kb_real softplus = x > GDN_SOFTPLUS_LIMIT ? x : kb_log1p(kb_exp(x));
    return kb_exp(-kb_exp(kb_load(&s->a_log, j)) * softplus);
}

KB_FUNCTION void step_value(const step *s, int64_t unit)
{
    const gdn_shape *shape = &s->shape;
    const int64_t head = unit / shape->dv, d = unit % shape->dv;
    const int64_t key = head / (shape->hv / shape->h) * shape->dk;
    const int64_t first = head * shape->dk * shape->dv + (shape->keys_first ? d : d * shape->dk);
    const int64_t stride = shape->keys_first ? shape->dv : 1;
    const kb_real to_q = normaliser(shape, &s->q, key), to_k = normaliser(shape, &s->k, key);
    const kb_real alpha = decay(s, head), beta = 1 / (1 + kb_exp(-kb_load(&s->b, head)));

    kb_real recalled = 0;
    for (int64_t c = 0; c < shape->dk; c++)
        recalled += to_k * kb_load(&s->k, key + c) * alpha * kb_load(&s->state, first + c * stride);
    const kb_real correction = beta * (kb_load(&s->v, unit) - recalled);

    kb_real out = 0;
    for (int64_t c = 0; c < shape->dk; c++) {
        const kb_real updated = alpha * kb_load(&s->state, first + c * stride) +
                                to_k * kb_load(&s->k, key + c) * correction;
        kb_store(&s->new_state, first + c * stride, updated);
        out += to_q * kb_load(&s->q, key + c) * updated;
    }
    kb_store(&s->out, unit, (kb_real)shape->scale * out);
}

KB_DEFINE_LOOP(step_values, step, step_value)

kb_status KB_MATH(gdn_decode)(kb_call *call)
{
    const step s = {.shape = gdn_shape_of(call),
                    .q = kb_reader(call, Q),
                    .k = kb_reader(call, K),
                    .v = kb_reader(call, V),
                    .a = kb_reader(call, A),
                    .b = kb_reader(call, B),
                    .a_log = kb_reader(call, A_LOG),
                    .dt_bias = kb_reader(call, DT_BIAS),
                    .state = kb_reader(call, STATE),
                    .new_state = kb_writer(call, STATE),
                    .out = kb_writer(call, OUT)};
    return step_values(call, &s, kb_units(call, (int64_t)s.shape.batch * s.shape.hv, s.shape.dv));
}
