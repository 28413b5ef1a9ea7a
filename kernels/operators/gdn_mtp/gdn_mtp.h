/* gdn_mtp.h: what the files of this operator share. The gated delta rule over a few draft tokens,
 * on states that are stored in the slots of a pool. */
#ifndef GDN_MTP_H
#define GDN_MTP_H

#include "common/gdn_step/step.h"

/* In the order of the tables in operator.c. STATE is the pool. */
enum { TOKENS = STEP_PARAMS, SLOTS, CACHE_STATES, UPDATE_STATE, INDICES, PARAM_COUNT };
enum { IDX = STEP_TENSORS, CACHE, TENSOR_COUNT };
enum { IN_ORDER, PERMUTED, PADDED };

enum { MTP_MAX_TOKENS = 16 };

typedef struct {
    int32_t t, slots;
    bool cache_states, update_state;
} mtp_shape;

static inline mtp_shape mtp_shape_of(const kb_call *call)
{
    const kb_value *params = call->params;
    mtp_shape shape;
    shape.t = (int32_t)params[TOKENS].integer;
    shape.slots = (int32_t)params[params[SLOTS].given ? (int)SLOTS : (int)BATCH].integer;
    shape.cache_states = params[CACHE_STATES].integer != 0;
    shape.update_state = params[UPDATE_STATE].integer != 0;
    return shape;
}

/* With PADDED indices, rows 1, 4, 7 and so on are padding and have no slot. */
enum { MTP_PADDING_PERIOD = 3 };

KB_EXTERN kb_status gdn_mtp_draw(kb_call *call);
KB_EXTERN kb_status gdn_mtp_reference(kb_call *call);
KB_EXTERN kb_status gdn_mtp_simple(kb_call *call);

/* The two kernels of `tuned`. token_by_token takes every shape, and products_first only those for
 * which gdn_mtp_products_first_fits() is true. */
KB_EXTERN kb_status gdn_mtp_token_by_token(kb_call *call);
KB_EXTERN kb_status gdn_mtp_products_first(kb_call *call);
KB_EXTERN bool gdn_mtp_products_first_fits(const kb_call *call);

#endif
