/* Makes da a running sum, which an elementwise distribution cannot do. */
#include "common/mamba2/decays.h"
#include "mamba2_chunk_state.h"

kb_status mamba2_chunk_state_draw(kb_call *call)
{
    return mamba2_sum_log_decays(call, DA);
}
