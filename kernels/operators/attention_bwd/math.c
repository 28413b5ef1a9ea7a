/* The gradients as plain loops. A unit of work is one row of one gradient, summed over the unmasked
 * pairs that include its query or key. */
#include "attention_bwd.h"
#include "kbench_math.h"

typedef struct {
    bwd_shape shape;
    kb_view q, k, v, o, dout, lse, gradient;
    int output;
} backward;

/* Adds one pair's term to a row of the output. */
KB_FUNCTION void add_pair(const backward *b, row_place query, int32_t key, kb_real *sums)
{
    const bwd_shape *s = &b->shape;
    const int64_t i = query_row(s, query.batch, query.token, query.head);
    const int64_t j = key_row(s, query.batch, key, query.head / s->group);
    kb_real score = 0, surplus = 0;
    for (int c = 0; c < s->d; c++)
        score += kb_load(&b->q, i * s->d + c) * kb_load(&b->k, j * s->d + c);
    const kb_real lse = kb_load(&b->lse, lse_index(s, query.batch, query.token, query.head));
    const kb_real p = kb_exp((kb_real)s->scale * score - lse);
    if (b->output == GRAD_V) {
        for (int c = 0; c < s->dv; c++)
            sums[c] += p * kb_load(&b->dout, i * s->dv + c);
        return;
    }
    for (int c = 0; c < s->dv; c++)
        surplus += kb_load(&b->dout, i * s->dv + c) *
                   (kb_load(&b->v, j * s->dv + c) - kb_load(&b->o, i * s->dv + c));
    const kb_real weight = (kb_real)s->scale * p * surplus;
    for (int c = 0; c < s->d; c++)
        sums[c] += weight * (b->output == GRAD_Q ? kb_load(&b->k, j * s->d + c)
                                                 : kb_load(&b->q, i * s->d + c));
}

KB_FUNCTION void sum_row(const backward *b, int64_t row)
{
    const bwd_shape *s = &b->shape;
    kb_real sums[MAX_ROW_LENGTH] = {0};
    if (b->output == GRAD_Q) {
        const row_place query = place_of_row(row, s->sq, s->hq);
        const token_range keys = mask_keys_of(s->mask, query.token, 1);
        for (int32_t key = keys.first; key < keys.end; key++)
            add_pair(b, query, key, sums);
    } else {
        const row_place key = place_of_row(row, s->sk, s->hk);
        const token_range queries = mask_queries_of(s->mask, key.token, 1);
        row_place query = key;
        for (query.head = key.head * s->group; query.head < (key.head + 1) * s->group; query.head++)
            for (query.token = queries.first; query.token < queries.end; query.token++)
                add_pair(b, query, key.token, sums);
    }
    const int width = b->output == GRAD_V ? s->dv : s->d;
    for (int c = 0; c < width; c++)
        kb_store(&b->gradient, row * width + c, sums[c]);
}

KB_DEFINE_LOOP(sum_rows, backward, sum_row)

kb_status KB_MATH(attention_bwd)(kb_call *call)
{
    kb_status status = KB_OK;
    for (int output = GRAD_Q; status == KB_OK && output <= GRAD_V; output++) {
        if (call->window && call->window->tensor != output)
            continue;
        const backward b = {.shape = bwd_shape_of(call),
                            .q = kb_reader(call, Q),
                            .k = kb_reader(call, K),
                            .v = kb_reader(call, V),
                            .o = kb_reader(call, O),
                            .dout = kb_reader(call, DOUT),
                            .lse = kb_reader(call, LSE),
                            .gradient = kb_writer(call, output),
                            .output = output};
        const int64_t *shape = call->tensors[output].shape;
        status = sum_rows(call, &b, kb_units(call, shape[0] * shape[1] * shape[2], 1));
    }
    return status;
}
