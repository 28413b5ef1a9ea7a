#include "suite/target.h"

#include <strings.h>

#include "base/text.h"

bool suite_target_is(const suite_target *target, const char *name)
{
    return text_equal(target->kind, name) || text_equal(target->id, name) ||
           (target->model && strcasecmp(target->model, name) == 0);
}
