/* checker.h: looks at the tensors as a launch left them. Start `found` from zero. */
#pragma once

#include "runner/findings.h"
#include "runner/reference.h"

typedef struct {
    const operands *memory;
    const kb_call *call;
    double checked_share;
    findings found;
    bool time_is_confirmed;
    uint64_t output_hashes[KB_MAX_TENSORS]; /* as of the last inspection */
    suspects suspects[KB_MAX_TENSORS];      /* for the next inspection */

    /* An element that is always wrong passes while its correct value happens to be small. */
    bool wants_another_input;
    int64_t lost_elements[KB_MAX_TENSORS]; /* from 1: the last that looked lost in each output */
} checker;

/* Guards, inputs, poison, finiteness and the reference. `occasion` starts each message.
 * False means that checking itself failed; a wrong answer is a finding. */
bool checker_inspect(checker *self, const char *occasion, outcome *out);

/* Has the next inspection include this element, unless it is -1 or there is no room for it. */
void checker_suspect(checker *self, int output, int64_t element);

/* For an impl that claims determinism. The outputs must have the bits of the last inspection. */
void checker_inspect_repeat(checker *self, int64_t repeat_number);
void checker_reject_repeat(checker *self, int output, int64_t repeat_number);
