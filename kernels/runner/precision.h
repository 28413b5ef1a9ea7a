/* precision.h: recognises a mismatch that looks like rounding to a narrower type. A pure function.
 */
#pragma once

#include "runner/accuracy.h"

typedef struct {
    char text[320];
} precision_note;

/* Sentences to follow the message of this output's mismatch; empty if no precision explains it. */
precision_note precision_explain(const char *output, const kb_tensor *declared,
                                 const accuracy *judged);
