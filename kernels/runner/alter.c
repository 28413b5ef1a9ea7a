#include "runner/alter.h"

#include "base/text.h"

bool alter_is_offered(const kb_operator *op)
{
    for (const kb_param *param = op->params; param->name; param++)
        if (text_equal(param->name, VALUES_PARAM))
            return false;
    return true;
}

static bool is_drawn(const operands *memory, const char *name)
{
    for (int i = 0; i < memory->count; i++)
        if (text_equal(memory->tensors[i].name, name))
            return tensor_is_read(&memory->declared[i]);
    return false;
}

bool alter_read(operands *memory, const cJSON *params, kb_error *err)
{
    const char *text = alter_is_offered(memory->op) ? json_string(params, VALUES_PARAM) : NULL;
    if (!values_parse(text, &memory->changes, err))
        return error_prefix(err, "param \"" VALUES_PARAM "\"");
    for (size_t i = 0; i < memory->changes.count; i++) {
        const char *name = memory->changes.items[i].tensor;
        if (!is_drawn(memory, name))
            return error_set(
                err, ERROR_INVALID,
                "\"" VALUES_PARAM "\" names \"%s\", which is not an input in this case", name);
    }
    return true;
}

void alter_drawn(const operands *memory, int index, uint64_t seed)
{
    const kb_tensor *declared = &memory->declared[index];
    const kb_view view = kb_view_of(declared);
    for (size_t i = 0; i < memory->changes.count; i++) {
        const value_change *change = &memory->changes.items[i];
        if (!text_equal(change->tensor, memory->tensors[index].name))
            continue;
        const alteration how = {.kind = change->kind,
                                .amount = change->amount,
                                .high = change->high,
                                .origin = declared->draw.offset,
                                .unit = declared->draw.scale != 0 ? declared->draw.scale : 1,
                                .seed = kb_random_bits(~seed, i)};
        memory->device->backend->alter(&view, &how);
    }
}
