/* The Mamba-2 output as plain loops. A unit of work is one element of `out`. */
#include "kbench_math.h"
#include "mamba2_chunk_scan.h"

typedef struct {
    mamba2_shape shape;
    kb_view cb, x, dt, da, cm, prev, skip, out;
} chunk_scan;

KB_FUNCTION void scan_element(const chunk_scan *op, int64_t unit)
{
    const mamba2_shape *s = &op->shape;
    const int64_t token_elements = (int64_t)s->heads * s->p, token = unit / token_elements;
    const int64_t c = unit % s->p, head = unit / s->p % s->heads, group = head / s->group_heads;
    const int64_t chunk = token / s->chunk, l = token % s->chunk; /* chunk spans the batch */
    const int64_t step = (token / s->t * s->heads + head) * s->t + token % s->t;
    const kb_real log_decay = kb_load(&op->da, step);

    const int64_t cm_row = (token * s->groups + group) * s->n;
    const int64_t prev_row = ((chunk * s->heads + head) * s->p + c) * s->n;
    kb_real from_state = 0;
    for (int64_t d = 0; d < s->n; d++)
        from_state += kb_load(&op->cm, cm_row + d) * kb_load(&op->prev, prev_row + d);

    const int64_t diagonal = ((chunk * s->groups + group) * s->chunk + l) * s->chunk + l;
    kb_real from_chunk = 0;
    for (int64_t back = l; back >= 0; back--)
        from_chunk += kb_load(&op->cb, diagonal - back) *
                      kb_exp(log_decay - kb_load(&op->da, step - back)) *
                      kb_load(&op->dt, step - back) * kb_load(&op->x, unit - back * token_elements);

    const kb_real skipped = kb_load(&op->skip, head) * kb_load(&op->x, unit);
    kb_store(&op->out, unit, kb_exp(log_decay) * from_state + from_chunk + skipped);
}

KB_DEFINE_LOOP(scan_elements, chunk_scan, scan_element)

kb_status KB_MATH(mamba2_chunk_scan)(kb_call *call)
{
    const mamba2_shape s = mamba2_shape_of(call);
    const chunk_scan op = {.shape = s,
                           .cb = kb_reader(call, CB),
                           .x = kb_reader(call, X),
                           .dt = kb_reader(call, DT),
                           .da = kb_reader(call, DA),
                           .cm = kb_reader(call, CM),
                           .prev = kb_reader(call, PREV),
                           .skip = kb_reader(call, SKIP),
                           .out = kb_writer(call, OUT)};
    return scan_elements(call, &op, kb_units(call, (int64_t)s.batch * s.t, (int64_t)s.heads * s.p));
}
