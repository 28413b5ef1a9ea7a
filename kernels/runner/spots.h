/* spots.h: spot checks: a few elements of each output, at positions chosen by the run's seed.
 * Copying them is cheap enough to do between samples, so that no timed launch can count on going
 * unchecked. */
#pragma once

#include "runner/operands.h"

/* The spots of the samples come first, in the order taken. The others are for single launches. */
enum { MAX_SPOT_CHECKS = 124 };
enum { SPOT_TIMED = MAX_SPOT_CHECKS, SPOT_AFTER_SETUP, SPOT_A, SPOT_B, SPOT_SLOTS };

typedef struct {
    const operands *memory;
    uint64_t *bits; /* in the device's memory: by output, slot and place */
    int first_of[KB_MAX_TENSORS];
} spots;

bool spots_open(spots *self, const operands *memory); /* false where there is no room */
void spots_close(spots *self);

void spots_take(const spots *self, int slot); /* does not wait for the device */

typedef struct {
    int tensor; /* -1 where the two could both be within the tolerance of one answer */
    int64_t element;
    double got, expected;
    bool unwritten;
} spot_difference;

spot_difference spots_compare(const spots *self, int slot, int right_slot);

/* Lists the elements of an output that have the same bits in both slots, and returns how many. */
int spots_find_unchanged(const spots *self, int output, int slot, int other_slot,
                         int64_t elements[SPOT_COUNT]);
