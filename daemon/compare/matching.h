/* matching.h: finds which results of the two sides belong together. */
#pragma once

#include "compare/compare_case.h"
#include "compare/input.h"

/* What two results must share to be compared, where they have no series' id. */
enum { SAME_SERIES = KEY_CASE | KEY_DEVICE | KEY_TIMING | KEY_METRIC | KEY_UNIT };

/* Fills in `base`, `head` and `order` of one case for each series, and returns how many there are.
 * `cases` is zeroed, with room for all results. The last result of a series counts. Where the head
 * was measured on several GPUs of one model, the GPU that fared worst counts. */
size_t match_sides(const compare_input *input, compare_case *cases);
