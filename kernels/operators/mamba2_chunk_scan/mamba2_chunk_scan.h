/* mamba2_chunk_scan.h: what the files of this operator share. The output of Mamba-2, given the
 * state that each chunk starts from. */
#ifndef MAMBA2_CHUNK_SCAN_H
#define MAMBA2_CHUNK_SCAN_H

#include "common/mamba2/shape.h"

/* In the order of the tables in operator.c. */
enum { CB, X, DT, DA, CM, PREV, SKIP, OUT, TENSOR_COUNT };
enum { ONLY_PREV = UPSTREAM + 1, ONLY_CB, ONLY_SKIP, NAN_ABOVE_DIAGONAL };

KB_EXTERN kb_status mamba2_chunk_scan_draw(kb_call *call);
KB_EXTERN kb_status mamba2_chunk_scan_reference(kb_call *call);
KB_EXTERN kb_status mamba2_chunk_scan_simple(kb_call *call);
KB_EXTERN kb_status mamba2_chunk_scan_rows_in_registers(kb_call *call);

#endif
