/* Makes da a running sum. For `nan_above_diagonal`, also fills cb's upper triangle with NaN. */
#include "common/mamba2/decays.h"
#include "mamba2_chunk_scan.h"

typedef struct {
    kb_view cb;
    int64_t chunk;
} squares;

KB_FUNCTION void spoil_element(const squares *s, int64_t element)
{
    if (element % s->chunk > element / s->chunk % s->chunk)
        kb_store(&s->cb, element, NAN);
}

KB_DEFINE_LOOP(spoil_upper_triangles, squares, spoil_element)

kb_status mamba2_chunk_scan_draw(kb_call *call)
{
    const kb_status status = mamba2_sum_log_decays(call, DA);
    if (status != KB_OK || call->params[INPUTS].integer != NAN_ABOVE_DIAGONAL)
        return status;
    const squares cb = {.cb = kb_reader(call, CB), .chunk = call->params[CHUNK].integer};
    const int64_t elements = kb_element_count(&call->tensors[CB]);
    return spoil_upper_triangles(call, &cb, kb_units(call, elements, 1));
}
