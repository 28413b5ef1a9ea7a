/* checker.h: looks at the tensors as a launch left them. Start `found` from zero. */
#pragma once

#include "runner/findings.h"

typedef struct {
    const operands *memory;
    const kb_call *call;
    double checked_share;
    findings found;
    uint64_t output_hashes[KB_MAX_TENSORS]; /* as of the last inspection */
} checker;

/* Guards, inputs, poison, finiteness and the reference. `occasion` starts each message.
 * False means that checking itself failed; a wrong answer is a finding. */
bool checker_inspect(checker *self, const char *occasion, outcome *out);

/* Whether the outputs have the same bits as at the last inspection; if not, that is a finding. */
bool checker_outputs_repeat(checker *self, int64_t launch_number);
