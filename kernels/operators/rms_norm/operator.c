/* rms_norm: params, tensors, tolerances, counts and impls. */
#include "rms_norm.h"

#include "common/norm/declare.h"

KB_PLUGIN(operators, impls);
