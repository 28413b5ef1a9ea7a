/* layer_norm: the impl `tuned`. */
#include "layer_norm.h"

#include "common/norm/tuned.cuh"
