/* The keys are all that needs reworking. */
#include "gdn_decode.h"
#include "gdn_step/keys.h"

kb_status gdn_decode_draw(kb_call *call)
{
    return gdn_draw_keys(call);
}
