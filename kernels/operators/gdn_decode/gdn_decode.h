/* gdn_decode.h: what the files of this operator share. One token of the gated delta rule. */
#ifndef GDN_DECODE_H
#define GDN_DECODE_H

#include "common/gdn_step/step.h"

KB_EXTERN kb_status gdn_decode_draw(kb_call *call);
KB_EXTERN kb_status gdn_decode_reference(kb_call *call);
KB_EXTERN kb_status gdn_decode_simple(kb_call *call);

/* The two kernels of `tuned`, for the layouts vk and kv. */
KB_EXTERN kb_status gdn_decode_lanes_per_row(kb_call *call);
KB_EXTERN kb_status gdn_decode_block_per_strip(kb_call *call);

#endif
