/* rms_norm: the impl `tuned`. */
#include "rms_norm.h"

#include "common/norm/tuned.cuh"
