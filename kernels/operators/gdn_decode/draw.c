/* Only the keys need changing after input generation. */
#include "common/gdn_step/keys.h"
#include "gdn_decode.h"

kb_status gdn_decode_draw(kb_call *call)
{
    return gdn_draw_keys(call);
}
