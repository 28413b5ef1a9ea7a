/* outputs.h: compares the outputs of a gate's head with those of its base, where a script's call
 * has no reference. Pure functions over the sketches of kbench/call_outputs.py. */
#pragma once

#include "base/json.h"
#include "compare/paired.h"

enum { SKETCH_PROJECTIONS = 32 };

typedef struct {
    uint64_t identity; /* a hash of its name and its number of elements */
    double norm;
    double tolerance; /* the distance that its dtype allows, as a share of the norm */
    double projections[SKETCH_PROJECTIONS]; /* as far from another's as the two outputs are */
} output_sketch;

/* The outputs of one side in one attempt. */
typedef struct {
    bool is_known;        /* else the side has no good result in that attempt */
    output_sketch *items; /* the caller frees them */
    size_t count;
} output_sketches;

typedef struct {
    output_sketches sides[SIDES];
} attempt_outputs;

output_sketches outputs_read(const cJSON *list); /* accepts NULL, for a call that gave nothing */

outputs_finding outputs_judge(const attempt_outputs *attempts, size_t count);
