/* keys.h: scales the generated keys to a set length, which an elementwise distribution cannot
 * do. */
#ifndef GDN_STEP_KEYS_H
#define GDN_STEP_KEYS_H

#include "common/gdn_step/step.h"
#include "kbench_math.h"

typedef struct {
    kb_view keys;
    int64_t dk;
    double length;
} key_scaling;

KB_FUNCTION void scale_key(const key_scaling *s, int64_t key)
{
    const int64_t first = key * s->dk, end = first + s->dk;
    double squares = 0;
    for (int64_t i = first; i < end; i++)
        squares += kb_load(&s->keys, i) * kb_load(&s->keys, i);
    if (squares == 0)
        return;
    const double factor = s->length / sqrt(squares);
    for (int64_t i = first; i < end; i++)
        kb_store(&s->keys, i, factor * kb_load(&s->keys, i));
}

KB_DEFINE_LOOP(scale_keys, key_scaling, scale_key)

static inline kb_status gdn_draw_keys(kb_call *call)
{
    const gdn_shape shape = gdn_shape_of(call);
    const bool tiny = call->params[INPUTS].integer == TINY_KEYS;
    if (shape.l2norm && !tiny)
        return KB_OK;
    /* Without l2norm, keys longer than sqrt(2/beta) would amplify the state. A tiny key's squared
     * length equals the norm's epsilon, so an impl that uses another epsilon fails clearly. */
    const key_scaling scaling = {
        .keys = kb_reader(call, K), .dk = shape.dk, .length = tiny ? sqrt(GDN_NORM_GUARD) : 1};
    const int64_t keys = kb_element_count(&call->tensors[K]) / shape.dk;
    return scale_keys(call, &scaling, kb_units(call, keys, 1));
}

#endif
