/* Writes the offsets that the param `rows` asks for. */
#include "grouped_gemm.h"
#include "kbench_math.h"

typedef struct {
    kb_view offsets;
    int32_t values[MAX_GROUPS + 1];
} boundaries;

KB_FUNCTION void write_offset(const boundaries *wanted, int64_t index)
{
    kb_store(&wanted->offsets, index, wanted->values[index]);
}

KB_DEFINE_LOOP(write_offsets, boundaries, write_offset)

kb_status grouped_gemm_draw(kb_call *call)
{
    const int32_t groups = gemm_shape_of(call).groups;
    boundaries wanted = {.offsets = kb_reader(call, OFFSETS)};
    for (int32_t group = 0; group < groups; group++)
        wanted.values[group + 1] = wanted.values[group] + rows_of_group(call, group);
    return write_offsets(call, &wanted, kb_units(call, groups + 1, 1));
}
