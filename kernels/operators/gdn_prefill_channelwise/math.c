/* The recurrence as a plain loop, followed by `unguarded`, the chunked form that overflows. A unit
 * of work is one value index of one sequence: it follows that column of the state through all
 * tokens. */
#include "gdn_prefill_channelwise.h"
#include "kbench_math.h"

enum { RUN = 16 };

typedef struct {
    prefill_shape shape;
    kb_view q, k, v, decay, beta, s0, out, s1;
} prompt;

static prompt prompt_of(const kb_call *call)
{
    const prompt p = {.shape = prefill_shape_of(call),
                      .q = kb_reader(call, Q),
                      .k = kb_reader(call, K),
                      .v = kb_reader(call, V),
                      .decay = kb_reader(call, DECAY),
                      .beta = kb_reader(call, BETA),
                      .s0 = kb_reader(call, S0),
                      .out = kb_writer(call, OUT),
                      .s1 = kb_writer(call, S1)};
    return p;
}

/* Loads RUN channels of a token from `c` on, with zeros past dk. Only a few threads run here, so
 * load latency dominates. With the dtype a compile-time constant, all RUN loads are in flight at
 * once. */
KB_FUNCTION void load_run(const kb_view *view, int64_t token, int dk, int c, kb_real *to)
{
    const int64_t first = token * dk + c;
    if (view->dtype == KB_F32 && c + RUN <= dk)
        for (int j = 0; j < RUN; j++)
            to[j] = (kb_real)kb_load_at(view->data, KB_F32, first + j);
    else if (view->dtype == KB_BF16 && c + RUN <= dk)
        for (int j = 0; j < RUN; j++)
            to[j] = (kb_real)kb_load_at(view->data, KB_BF16, first + j);
    else
        for (int j = 0; j < RUN; j++)
            to[j] = c + j < dk ? kb_load(view, first + j) : 0;
}

KB_FUNCTION void absorb_token(const prompt *p, int64_t token, int64_t d, kb_real *state)
{
    const prefill_shape *s = &p->shape;
    kb_real decay[RUN], k[RUN], q[RUN], recalled = 0, out = 0;
    for (int c = 0; c < s->dk; c += RUN) {
        load_run(&p->decay, token, s->dk, c, decay);
        load_run(&p->k, token, s->dk, c, k);
        for (int j = 0; j < RUN; j++) {
            state[c + j] *= decay[j];
            recalled += k[j] * state[c + j];
        }
    }
    const kb_real correction =
        kb_load(&p->beta, token) * (kb_load(&p->v, token * s->dv + d) - recalled);
    for (int c = 0; c < s->dk; c += RUN) {
        load_run(&p->k, token, s->dk, c, k);
        load_run(&p->q, token, s->dk, c, q);
        for (int j = 0; j < RUN; j++) {
            state[c + j] += k[j] * correction;
            out += q[j] * state[c + j];
        }
    }
    kb_store(&p->out, token * s->dv + d, out);
}

KB_FUNCTION void load_column(const prompt *p, int64_t unit, kb_real *state)
{
    const prefill_shape *s = &p->shape;
    for (int c = 0; c < s->dk; c++)
        state[c] = kb_load(&p->s0, (unit / s->dv * s->dk + c) * s->dv + unit % s->dv);
}

KB_FUNCTION void store_column(const prompt *p, int64_t unit, const kb_real *state)
{
    const prefill_shape *s = &p->shape;
    for (int c = 0; c < s->dk; c++)
        kb_store(&p->s1, (unit / s->dv * s->dk + c) * s->dv + unit % s->dv, state[c]);
}

KB_FUNCTION void follow_column(const prompt *p, int64_t unit)
{
    const prefill_shape *s = &p->shape;
    kb_real state[MAX_KEY_LENGTH] = {0};
    load_column(p, unit, state);
    for (int64_t i = 0; i < s->t; i++)
        absorb_token(p, unit / s->dv * s->t + i, unit % s->dv, state);
    store_column(p, unit, state);
}

KB_DEFINE_LOOP(follow_columns, prompt, follow_column)

kb_status KB_MATH(gdn_prefill_channelwise)(kb_call *call)
{
    const prompt p = prompt_of(call);
    return follow_columns(call, &p, kb_units(call, p.shape.sequences, p.shape.dv));
}

#ifndef KB_REFERENCE
/* With G the running sum of log decays, the decay from token m to token i is factored as exp(G[i])
 * * exp(-G[m]), which is how chunked kernels turn a chunk into GEMMs. Once -G exceeds 88.7 the
 * second factor overflows fp32. That is deliberate: `selftest` must detect it. */
KB_FUNCTION void absorb_chunk(const prompt *p, int64_t first, int64_t end, int64_t d, float *state)
{
    const prefill_shape *s = &p->shape;
    float g[MAX_KEY_LENGTH] = {0};
    for (int64_t token = first; token < end; token++) {
        const int64_t row = token * s->dk;
        float recalled = 0, out = 0;
        for (int c = 0; c < s->dk; c++) {
            g[c] += logf(kb_load(&p->decay, row + c));
            recalled += kb_load(&p->k, row + c) * expf(g[c]) * state[c];
        }
        const float correction =
            kb_load(&p->beta, token) * (kb_load(&p->v, token * s->dv + d) - recalled);
        for (int c = 0; c < s->dk; c++) {
            state[c] += kb_load(&p->k, row + c) * expf(-g[c]) * correction;
            out += kb_load(&p->q, row + c) * expf(g[c]) * state[c];
        }
        kb_store(&p->out, token * s->dv + d, out);
    }
    for (int c = 0; c < s->dk; c++)
        state[c] *= expf(g[c]);
}

KB_FUNCTION void follow_column_in_chunks(const prompt *p, int64_t unit)
{
    const prefill_shape *s = &p->shape;
    const int64_t end = (unit / s->dv + 1) * s->t;
    float state[MAX_KEY_LENGTH] = {0};
    load_column(p, unit, state);
    for (int64_t first = end - s->t; first < end; first += CHUNK)
        absorb_chunk(p, first, first + CHUNK < end ? first + CHUNK : end, unit % s->dv, state);
    store_column(p, unit, state);
}

KB_DEFINE_LOOP(follow_columns_in_chunks, prompt, follow_column_in_chunks)

kb_status gdn_prefill_channelwise_unguarded(kb_call *call)
{
    const prompt p = prompt_of(call);
    return follow_columns_in_chunks(call, &p, kb_units(call, p.shape.sequences, p.shape.dv));
}
#endif
