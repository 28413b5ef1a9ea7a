/* layer_norm: the reference, the impl `simple` and the `draw` step. */
#include "layer_norm.h"

#include "common/norm/formulas.h"
