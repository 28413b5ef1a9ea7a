/* reference.h: runs an operator's reference window by window, and compares an output with it. */
#pragma once

#include "runner/accuracy.h"
#include "runner/operands.h"

#define MAX_SLICE_RUNS 16

/* Spreads `share` of the slices evenly, in runs that include the first and the last slice.
 * Returns how many runs. */
size_t reference_choose_slices(int64_t slices, double share, kb_range runs[MAX_SLICE_RUNS]);

bool reference_is_available(const operands *memory);

typedef struct reference reference;

/* For the tensors as they are now. `call` supplies the params, the stream and the message. */
reference *reference_open(const operands *memory, const kb_call *call);
void reference_close(reference *self);

bool reference_compare(reference *self, int output, double share, accuracy *judged, outcome *out);
