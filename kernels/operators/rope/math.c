/* Rotary embedding as a plain loop. A unit of work is one pair of elements, and a slice is a
 * row. */
#include "kbench_math.h"
#include "rope.h"

typedef struct {
    rope_shape shape;
    int64_t heads;
    kb_view cos, sin, x, y;
} rotation;

KB_FUNCTION void rotate_pair(const rotation *r, int64_t unit)
{
    const int64_t t = r->shape.t, d = r->shape.d, half = d / 2, row = unit / half;
    const int64_t low = row * d + unit % half, high = low + half;
    const int64_t entry = (row / (r->heads * t) * t + row % t) * d + unit % half;
    const kb_real x_low = kb_load(&r->x, low), x_high = kb_load(&r->x, high);
    const kb_real sin_low = kb_load(&r->sin, entry), sin_high = kb_load(&r->sin, entry + half);
    /* The backward pass multiplies by the transpose of the forward's 2 x 2 matrix. */
    const kb_real high_to_low = r->shape.backward ? sin_high : -sin_low;
    const kb_real low_to_high = r->shape.backward ? -sin_low : sin_high;
    kb_store(&r->y, low, x_low * kb_load(&r->cos, entry) + x_high * high_to_low);
    kb_store(&r->y, high, x_high * kb_load(&r->cos, entry + half) + x_low * low_to_high);
}

KB_DEFINE_LOOP(rotate_pairs, rotation, rotate_pair)

static kb_status rotate_tensor(kb_call *call, int in, int out)
{
    if (call->window && call->window->tensor != out)
        return KB_OK;
    const rotation r = {.shape = rope_shape_of(call),
                        .heads = call->tensors[in].shape[1],
                        .cos = kb_reader(call, COS),
                        .sin = kb_reader(call, SIN),
                        .x = kb_reader(call, in),
                        .y = kb_writer(call, out)};
    return rotate_pairs(call, &r,
                        kb_units(call, r.shape.batch * r.heads * r.shape.t, r.shape.d / 2));
}

kb_status KB_MATH(rope)(kb_call *call)
{
    const rope_shape s = rope_shape_of(call);
    const kb_status status = rotate_tensor(call, s.q, s.q_out);
    return status == KB_OK ? rotate_tensor(call, s.k, s.k_out) : status;
}
