/* reference.h: runs an operator's reference window by window, and compares an output with it. */
#pragma once

#include "runner/accuracy.h"
#include "runner/operands.h"

#define MAX_SLICE_RUNS 32
#define MAX_SUSPECTS 8

/* Chooses `share` of the slices, in runs: one at each end, and the others at a random place in each
 * of as many equal parts between. Returns how many runs. */
size_t reference_choose_slices(int64_t slices, double share, uint64_t seed,
                               kb_range runs[MAX_SLICE_RUNS]);

/* Elements whose slices are to be checked too. */
typedef struct {
    int64_t elements[MAX_SUSPECTS];
    int count;
} suspects;

bool reference_is_available(const operands *memory);

typedef struct reference reference;

/* For the tensors as they are now. `call` supplies the params, the stream and the message. */
reference *reference_open(const operands *memory, const kb_call *call);
void reference_close(reference *self);

bool reference_compare(reference *self, int output, double share, const suspects *also,
                       accuracy *judged, outcome *out);
