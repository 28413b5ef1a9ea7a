/* alter.h: applies a case's `values` (base/values.h) to its generated inputs. */
#pragma once

#include "runner/tensor.h"

bool alter_is_offered(const kb_operator *op); /* not where it has a param `values` of its own */

/* Applies the changes that name this tensor. `seed` is the one that generated its values. */
void alter_drawn(const tensor *drawn, const value_changes *changes, uint64_t seed);
