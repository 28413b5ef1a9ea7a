/* A unit of work is one element, and so is a slice. */
#include "kbench_math.h"
#include "rewrite.h"

typedef struct {
    kb_view before, after;
} negation;

KB_FUNCTION void negate(const negation *n, int64_t element)
{
    kb_store(&n->after, element, -kb_load(&n->before, element));
}

KB_DEFINE_LOOP(negate_all, negation, negate)

kb_status KB_MATH(rewrite)(kb_call *call)
{
    const negation n = {.before = kb_reader(call, BUFFER), .after = kb_writer(call, BUFFER)};
    return negate_all(call, &n, kb_units(call, kb_element_count(&call->tensors[BUFFER]), 1));
}
