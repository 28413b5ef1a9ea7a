/* findings.h: the worst that any check of one case has found, and its place in the result. */
#pragma once

#include "runner/accuracy.h"
#include "runner/operands.h"

/* From best to worst. */
typedef enum {
    VERDICT_UNCHECKED,
    VERDICT_PASS,
    VERDICT_MEMOIZED,
    VERDICT_NONDETERMINISTIC,
    VERDICT_MISMATCH,
    VERDICT_NONFINITE,
    VERDICT_UNWRITTEN,
    VERDICT_INPUT_MODIFIED,
    VERDICT_OUT_OF_BOUNDS,
} verdict;

typedef struct {
    verdict verdict;
    char message[768];
    struct {
        verdict verdict;
        bool compared;
        accuracy accuracy;
        reference_sketch sketch; /* on the seed's inputs; else of no elements */
        reference_sketch deciding_sketch;
    } tensors[KB_MAX_TENSORS + 1];
    uint64_t deciding_seed; /* of the inputs that confirmed the time, or else of the last */
} findings;

/* Of equally bad findings the first one's message stands. */
void findings_add(findings *self, int tensor_index, verdict found, const char *format, ...)
    __attribute__((format(printf, 4, 5)));

void findings_add_accuracy(findings *self, int tensor_index, const accuracy *judged);

void findings_report(const findings *self, const operands *memory, outcome *out);

/* Adds `deciding_check`, with which another process can repeat the reference. */
void findings_report_deciding(const findings *self, const operands *memory, outcome *out);
