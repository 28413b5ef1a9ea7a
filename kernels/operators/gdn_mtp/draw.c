/* Assigns each sequence a distinct slot of the pool, and scales the keys. */
#include "common/gdn_step/keys.h"
#include "gdn_mtp.h"

typedef struct {
    kb_view idx;
    int64_t slots, first, step;
    bool padded;
} slot_walk;

KB_FUNCTION void assign_slot(const slot_walk *walk, int64_t row)
{
    const bool is_padding = walk->padded && row % MTP_PADDING_PERIOD == 1;
    const int64_t slot = (walk->first + row * walk->step) % walk->slots;
    kb_store(&walk->idx, row, is_padding ? -(double)row : (double)slot);
}

KB_DEFINE_LOOP(assign_slots, slot_walk, assign_slot)

static int64_t common_divisor(int64_t a, int64_t b)
{
    while (b != 0) {
        const int64_t rest = a % b;
        a = b;
        b = rest;
    }
    return a;
}

kb_status gdn_mtp_draw(kb_call *call)
{
    const int64_t indices = call->params[INDICES].integer, slots = mtp_shape_of(call).slots;
    slot_walk walk = {.idx = kb_reader(call, IDX),
                      .slots = slots,
                      .first = 0,
                      .step = 1,
                      .padded = indices == PADDED};
    /* Start at the last slot, whose offset is the first to overflow 32 bits. A step that is coprime
     * with the pool's size visits no slot twice. */
    if (indices != IN_ORDER) {
        walk.first = slots - 1;
        walk.step += (int64_t)(kb_random_bits(call->seed, 0) % (uint64_t)slots);
        while (common_divisor(walk.step, slots) != 1)
            walk.step++;
    }
    const kb_status status =
        assign_slots(call, &walk, kb_units(call, call->params[BATCH].integer, 1));
    return status == KB_OK ? gdn_draw_keys(call) : status;
}
