/* The gated delta rule as a plain loop. A unit of work is one value index of one head. No other
 * unit touches its dk elements of the state, so the update is safe in place. */
#include "common/gdn_step/rule.h"
#include "gdn_decode.h"

typedef struct {
    gdn_inputs in;
    kb_view state, new_state, out;
} step;

KB_FUNCTION void step_value(const step *s, int64_t unit)
{
    const gdn_inputs *in = &s->in;
    const gdn_shape *shape = &in->shape;
    const int64_t head = unit / shape->dv, d = unit % shape->dv;
    const int64_t first = head * shape->dk * shape->dv + (shape->keys_first ? d : d * shape->dk);
    const int64_t stride = shape->keys_first ? shape->dv : 1;
    const gdn_token token = gdn_token_at(in, head);

    kb_real recalled = 0;
    for (int64_t c = 0; c < shape->dk; c++)
        recalled += token.to_k * kb_load(&in->k, token.key + c) * token.alpha *
                    kb_load(&s->state, first + c * stride);
    const kb_real correction = token.beta * (kb_load(&in->v, unit) - recalled);

    kb_real out = 0;
    for (int64_t c = 0; c < shape->dk; c++) {
        const kb_real updated = token.alpha * kb_load(&s->state, first + c * stride) +
                                token.to_k * kb_load(&in->k, token.key + c) * correction;
        kb_store(&s->new_state, first + c * stride, updated);
        out += token.to_q * kb_load(&in->q, token.key + c) * updated;
    }
    kb_store(&s->out, unit, (kb_real)shape->scale * out);
}

KB_DEFINE_LOOP(step_values, step, step_value)

kb_status KB_MATH(gdn_decode)(kb_call *call)
{
    const step s = {.in = gdn_inputs_of(call),
                    .state = kb_reader(call, STATE),
                    .new_state = kb_writer(call, STATE),
                    .out = kb_writer(call, OUT)};
    const gdn_shape *shape = &s.in.shape;
    return step_values(call, &s, kb_units(call, (int64_t)shape->batch * shape->hv, shape->dv));
}
