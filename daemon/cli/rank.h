/* rank.h: `kbenchd run --rank` on one device: which cases each round measures, and the report.
 * gate/ranking.h has the statistics. */
#pragma once

#include "cli/report.h"

typedef struct rank rank;

rank *rank_new(const cJSON *cases); /* borrows the array */

/* The cases of the next round, in order, to be run in a fresh process; NULL once none needs one.
 * The array lasts until the next call. */
const cJSON *rank_next_round(rank *rk);

/* Takes a result of `definition`, which is a case of that round. */
void rank_add(rank *rk, const cJSON *definition, cJSON *json);

/* Adds each shape to the report, best impl first, and frees `rk`. */
void rank_finish(rank *rk, report *rep);
