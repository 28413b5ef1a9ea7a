#include "runner/alter.h"

#include "base/text.h"

bool alter_is_offered(const kb_operator *op)
{
    for (const kb_param *param = op->params; param->name; param++)
        if (text_equal(param->name, VALUES_PARAM))
            return false;
    return true;
}

void alter_drawn(const tensor *drawn, const value_changes *changes, uint64_t seed)
{
    const kb_tensor *declared = drawn->declared;
    const kb_view view = kb_view_of(declared);
    for (size_t i = 0; i < changes->count; i++) {
        const value_change *change = &changes->items[i];
        if (!text_equal(change->tensor, drawn->name))
            continue;
        const alteration how = {.kind = change->kind,
                                .amount = change->amount,
                                .high = change->high,
                                .origin = declared->draw.offset,
                                .unit = declared->draw.scale != 0 ? declared->draw.scale : 1,
                                .seed = kb_random_bits(~seed, i)};
        drawn->backend->alter(&view, &how);
    }
}
