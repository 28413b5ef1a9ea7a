/* checker.h: looks at the tensors as a launch left them. Start `found` from zero. */
#pragma once

#include "runner/findings.h"
#include "runner/reference.h"
#include "runner/spots.h"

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

/* Has the next inspection include this element, if there is room for one more. */
void checker_suspect(checker *self, int output, int64_t element);

/* Adds the finding that a sample's spots differ from a correct answer. */
void checker_reject_sample(checker *self, int64_t sample_number, const spot_difference *found);

/* Whether the outputs have the same bits as at the last inspection; if not, that is a finding. */
bool checker_outputs_repeat(checker *self, int64_t launch_number);
