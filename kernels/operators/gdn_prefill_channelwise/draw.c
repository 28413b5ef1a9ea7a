/* Scales the keys to unit length, since longer keys make the state overflow. In bf16 the queries
 * get unit length too, as in a model. Also sets the one channel that has `outlier_decay`. */
#include "gdn_prefill_channelwise.h"
#include "kbench_math.h"

typedef struct {
    prefill_shape shape;
    kb_view q, k, decay;
    bool unit_queries, unit_keys, has_outlier;
    double outlier;
} drawn;

KB_FUNCTION void normalise(const kb_view *vectors, int64_t first, int64_t end)
{
    double squares = 0;
    for (int64_t i = first; i < end; i++)
        squares += kb_load(vectors, i) * kb_load(vectors, i);
    const double length = sqrt(squares);
    for (int64_t i = first; length > 0 && i < end; i++)
        kb_store(vectors, i, kb_load(vectors, i) / length);
}

KB_FUNCTION void rework_token(const drawn *in, int64_t token)
{
    const prefill_shape *s = &in->shape;
    const int64_t first = token * s->dk, end = first + s->dk;
    if (in->has_outlier && token / s->t == s->sequences - 1)
        kb_store(&in->decay, end - 1, in->outlier);
    if (in->unit_queries)
        normalise(&in->q, first, end);
    if (in->unit_keys)
        normalise(&in->k, first, end);
}

KB_DEFINE_LOOP(rework_tokens, drawn, rework_token)

kb_status gdn_prefill_channelwise_draw(kb_call *call)
{
    const bool unit_keys = call->params[INPUTS].integer == INPUTS_NORMAL;
    const drawn in = {.shape = prefill_shape_of(call),
                      .q = kb_reader(call, Q),
                      .k = kb_reader(call, K),
                      .decay = kb_reader(call, DECAY),
                      .unit_queries = unit_keys && prefill_is_bf16(call),
                      .unit_keys = unit_keys,
                      .has_outlier = call->params[OUTLIER_DECAY].given,
                      .outlier = call->params[OUTLIER_DECAY].real};
    return rework_tokens(call, &in, kb_units(call, in.shape.sequences, in.shape.t));
}
