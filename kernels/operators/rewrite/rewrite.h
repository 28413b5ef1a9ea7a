/* rewrite.h: what the files of this operator share. It negates an fp32 buffer in place. That is the
 * least checkable work on every byte, so its time is a floor for in-place operators. */
#ifndef REWRITE_H
#define REWRITE_H

#include "kbench.h"

/* In the order of the tables in operator.c. */
enum { BYTES, PARAM_COUNT };
enum { BUFFER, TENSOR_COUNT };

KB_EXTERN kb_status rewrite_reference(kb_call *call);
KB_EXTERN kb_status rewrite_simple(kb_call *call);
KB_EXTERN kb_status rewrite_block_per_chunk(kb_call *call);

#endif
