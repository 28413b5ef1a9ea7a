/* The forward pass that computes o and lse from the generated q, k and v, as a plain loop. A unit
 * of work is one query of one head. */
#include "attention_bwd.h"
#include "kbench_math.h"

typedef struct {
    bwd_shape shape;
    kb_view q, k, v, o, lse;
} forward;

KB_FUNCTION void attend(const forward *f, int64_t row)
{
    const bwd_shape *s = &f->shape;
    const row_place query = place_of_row(row, s->sq, s->hq);
    const token_range keys = mask_keys_of(s->mask, query.token, 1);
    double sums[MAX_ROW_LENGTH] = {0}, largest = -INFINITY, total = 0;
    for (int32_t key = keys.first; key < keys.end; key++) {
        const int64_t j = key_row(s, query.batch, key, query.head / s->group);
        double score = 0;
        for (int c = 0; c < s->d; c++)
            score += s->scale * kb_load(&f->q, row * s->d + c) * kb_load(&f->k, j * s->d + c);
        const double raised = fmax(largest, score);
        const double kept = exp(largest - raised), weight = exp(score - raised);
        for (int c = 0; c < s->dv; c++)
            sums[c] = kept * sums[c] + weight * kb_load(&f->v, j * s->dv + c);
        total = kept * total + weight;
        largest = raised;
    }
    for (int c = 0; c < s->dv; c++)
        kb_store(&f->o, row * s->dv + c, total > 0 ? sums[c] / total : 0);
    kb_store(&f->lse, lse_index(s, query.batch, query.token, query.head), largest + log(total));
}

KB_DEFINE_LOOP(attend_all, forward, attend)

kb_status attention_bwd_plain_forward(kb_call *call)
{
    const forward f = {.shape = bwd_shape_of(call),
                       .q = kb_reader(call, Q),
                       .k = kb_reader(call, K),
                       .v = kb_reader(call, V),
                       .o = kb_reader(call, O),
                       .lse = kb_reader(call, LSE)};
    return attend_all(call, &f, kb_units(call, f.shape.batch, (int64_t)f.shape.sq * f.shape.hq));
}
