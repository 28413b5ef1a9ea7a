/* needs.h: for the `needs` of an impl whose kernels use the helpers of this folder. */
#ifndef KB_HOPPER_NEEDS_H
#define KB_HOPPER_NEEDS_H

#include "kbench.h"

static inline kb_status require_hopper(kb_call *call)
{
    const int capability = call->device->compute_capability;
    if (capability == 90)
        return KB_OK;
    return kb_fail(call, KB_UNSUPPORTED,
                   "tuned needs a Hopper GPU (compute capability 9.0), and this one has %d.%d",
                   capability / 10, capability % 10);
}

#endif
