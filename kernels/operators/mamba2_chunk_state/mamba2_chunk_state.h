/* mamba2_chunk_state.h: what the files of this operator share. Each chunk's contribution to the
 * Mamba-2 state. */
#ifndef MAMBA2_CHUNK_STATE_H
#define MAMBA2_CHUNK_STATE_H

#include "common/mamba2/shape.h"

/* In the order of the table in operator.c. */
enum { BM, X, DT, DA, STATES, TENSOR_COUNT };

KB_EXTERN kb_status mamba2_chunk_state_draw(kb_call *call);
KB_EXTERN kb_status mamba2_chunk_state_reference(kb_call *call);
KB_EXTERN kb_status mamba2_chunk_state_simple(kb_call *call);
KB_EXTERN kb_status mamba2_chunk_state_warpgroup_per_head(kb_call *call);

#endif
