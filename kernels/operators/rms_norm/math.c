/* rms_norm: the reference, the impl `simple` and the `draw` step. */
#include "rms_norm.h"

#include "common/norm/formulas.h"
