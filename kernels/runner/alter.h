/* alter.h: applies a case's `values` (base/values.h) to the inputs that were drawn. */
#pragma once

#include "runner/operands.h"

bool alter_is_offered(const kb_operator *op); /* not where it has a param `values` of its own */

/* Reads `values` from the params into memory->changes. Each change must name a drawn tensor. */
bool alter_read(operands *memory, const cJSON *params, kb_error *err);

/* `seed` is the one that the tensor was drawn with. */
void alter_drawn(const operands *memory, int index, uint64_t seed);
