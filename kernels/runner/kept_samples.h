/* kept_samples.h: keeps the outputs of two samples for a later check: the first, and the one that
 * differs most from the first. Correct samples differ by rounding at most. So if any sample is
 * wrong, even in one element, then one of these two is. */
#pragma once

#include "runner/spots.h"

typedef struct {
    const operands *memory;
    char *buffer; /* in the device's memory; NULL where there is nothing to keep */
    int64_t buffer_bytes;
    sample_comparison pair;
    int outputs[KB_MAX_TENSORS]; /* the tensor of each of its parts */
    bool is_whole;               /* false if memory allows only a part of each output */
    int64_t added_count;
    farthest_sample farthest; /* as last fetched */
} kept_samples;

void kept_samples_open(kept_samples *self, const operands *memory);
void kept_samples_close(kept_samples *self); /* may be repeated */

/* Takes in the outputs as they are now, and waits for the device only the first time. */
void kept_samples_add(kept_samples *self, const spots *probes, int64_t sample_number);

/* Fetches `farthest`, and returns whether that sample differs from the first in any bit. */
bool kept_samples_differ(kept_samples *self);

/* The element of a tensor in which those two differ most, or -1. */
int64_t kept_samples_worst_element(const kept_samples *self, int output);

typedef enum { KEPT_FIRST, KEPT_FARTHEST } kept_sample;

void kept_samples_put_back(const kept_samples *self, kept_sample which); /* into the outputs */
