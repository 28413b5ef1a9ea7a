/* Scales the keys to unit length, since longer keys make the state overflow. Also sets the one
 * channel that has `outlier_decay`. */
#include "gdn_prefill_channelwise.h"
#include "kbench_math.h"

typedef struct {
    prefill_shape shape;
    kb_view k, decay;
    bool unit_keys, has_outlier;
    double outlier;
} drawn;

KB_FUNCTION void rework_token(const drawn *in, int64_t token)
{
    const prefill_shape *s = &in->shape;
    const int64_t first = token * s->dk, end = first + s->dk;
    if (in->has_outlier && token / s->t == s->sequences - 1)
        kb_store(&in->decay, end - 1, in->outlier);
    double squares = 0;
    for (int64_t i = first; in->unit_keys && i < end; i++)
        squares += kb_load(&in->k, i) * kb_load(&in->k, i);
    const double length = sqrt(squares);
    for (int64_t i = first; length > 0 && i < end; i++)
        kb_store(&in->k, i, kb_load(&in->k, i) / length);
}

KB_DEFINE_LOOP(rework_tokens, drawn, rework_token)

kb_status gdn_prefill_channelwise_draw(kb_call *call)
{
    const drawn in = {.shape = prefill_shape_of(call),
                      .k = kb_reader(call, K),
                      .decay = kb_reader(call, DECAY),
                      .unit_keys = call->params[INPUTS].integer == INPUTS_NORMAL,
                      .has_outlier = call->params[OUTLIER_DECAY].given,
                      .outlier = call->params[OUTLIER_DECAY].real};
    return rework_tokens(call, &in, kb_units(call, in.shape.sequences, in.shape.t));
}
