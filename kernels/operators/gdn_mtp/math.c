/* The gated delta rule, token after token. A unit of work is one value index of one head of one
 * sequence. Its dk elements of the state are too many for a per-thread array. So it records each
 * token's decay and update, and replays them on the pool's value whenever it needs an element. */
#include "common/gdn_step/rule.h"
#include "gdn_mtp.h"

typedef struct {
    gdn_inputs in;
    mtp_shape mtp;
    kb_view idx, pool, new_pool, cache, new_cache, out;
    bool is_reference; /* the reference also outputs the elements that an impl leaves unchanged */
} steps;

/* Token s turns element c into alpha[s] * element + k[c] * update[s]. */
typedef struct {
    int64_t first_state, first_key;
    kb_real alpha[MTP_MAX_TOKENS], update[MTP_MAX_TOKENS];
} history;

KB_FUNCTION kb_real state_after(const steps *s, const history *past, int tokens, int64_t c)
{
    const int64_t keys_per_token = (int64_t)s->in.shape.h * s->in.shape.dk;
    kb_real element = kb_load(&s->pool, past->first_state + c);
    for (int token = 0; token < tokens; token++)
        element =
            past->alpha[token] * element +
            kb_load(&s->in.k, past->first_key + token * keys_per_token + c) * past->update[token];
    return element;
}

KB_FUNCTION void copy_elements(const kb_view *to, const kb_view *from, int64_t first, int64_t count)
{
    for (int64_t i = first; i < first + count; i++)
        kb_store(to, i, kb_load(from, i));
}

/* `value` is a flat index into v and out. */
KB_FUNCTION void step_token(const steps *s, history *past, int done, int64_t value)
{
    const gdn_inputs *in = &s->in;
    const int64_t dk = in->shape.dk;
    const gdn_token token = gdn_token_at(in, value / in->shape.dv);
    if (done == 0)
        past->first_key = token.key;

    kb_real recalled = 0;
    for (int64_t c = 0; c < dk; c++)
        recalled += token.to_k * kb_load(&in->k, token.key + c) * token.alpha *
                    state_after(s, past, done, c);
    past->alpha[done] = token.alpha;
    past->update[done] = token.to_k * token.beta * (kb_load(&in->v, value) - recalled);

    kb_real out = 0;
    for (int64_t c = 0; c < dk; c++) {
        const kb_real updated = state_after(s, past, done + 1, c);
        out += token.to_q * kb_load(&in->q, token.key + c) * updated;
        if (s->mtp.cache_states)
            kb_store(&s->new_cache, value * dk + c, updated);
        if (s->mtp.update_state && done == s->mtp.t - 1)
            kb_store(&s->new_pool, past->first_state + c, updated);
    }
    kb_store(&s->out, value, (kb_real)in->shape.scale * out);
}

KB_FUNCTION void step_value(const steps *s, int64_t unit)
{
    const gdn_shape *shape = &s->in.shape;
    const int64_t values = (int64_t)shape->hv * shape->dv, row = unit / values;
    const int64_t slot = (int64_t)kb_load(&s->idx, row);
    history past;
    past.first_key = 0; /* The first token sets it, but GCC can warn that it is unset. */
    past.first_state = (slot * values + unit % values) * shape->dk;
    for (int done = 0; done < s->mtp.t; done++) {
        const int64_t value = (row * s->mtp.t + done) * values + unit % values;
        if (slot >= 0) {
            step_token(s, &past, done, value);
            continue;
        }
        kb_store(&s->out, value, 0);
        if (s->is_reference && s->mtp.cache_states)
            copy_elements(&s->new_cache, &s->cache, value * shape->dk, shape->dk);
    }
}

KB_DEFINE_LOOP(step_values, steps, step_value)

/* The runner asks the reference for the pool slot by slot, so here `unit` indexes slots and not
 * sequences. */
KB_FUNCTION void step_slot_value(const steps *s, int64_t unit)
{
    const gdn_shape *shape = &s->in.shape;
    const int64_t values = (int64_t)shape->hv * shape->dv, slot = unit / values;
    int64_t row = 0;
    while (row < shape->batch && (int64_t)kb_load(&s->idx, row) != slot)
        row++;
    if (row < shape->batch)
        step_value(s, row * values + unit % values);
    else
        copy_elements(&s->new_pool, &s->pool, unit * shape->dk, shape->dk);
}

KB_DEFINE_LOOP(step_slot_values, steps, step_slot_value)

kb_status KB_MATH(gdn_mtp)(kb_call *call)
{
    const steps s = {.in = gdn_inputs_of(call),
                     .mtp = mtp_shape_of(call),
                     .idx = kb_reader(call, IDX),
                     .pool = kb_reader(call, STATE),
                     .new_pool = kb_writer(call, STATE),
                     .cache = kb_reader(call, CACHE),
                     .new_cache = kb_writer(call, CACHE),
                     .out = kb_writer(call, OUT),
                     .is_reference = call->window != NULL};
    const gdn_shape *shape = &s.in.shape;
    if (call->window && call->window->tensor == STATE)
        return step_slot_values(call, &s,
                                kb_units(call, (int64_t)s.mtp.slots * shape->hv, shape->dv));
    return step_values(call, &s, kb_units(call, shape->batch, (int64_t)shape->hv * shape->dv));
}
