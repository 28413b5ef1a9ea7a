/* ranking.h: orders the impls of one shape. Each is gated against every other, with the rounds that
 * measured both as the attempts. Pure functions; docs/explanation/ranking.md has the method. */
#pragma once

#include "gate/attempts.h"

typedef struct {
    side_reading rounds[MAX_ATTEMPTS]; /* READING_NONE where a round did not measure it */
    double min_change;                 /* see ranking_min_change() */
} ranking_entrant;

typedef struct {
    /* The places that it may have, from 1. Tied impls share places, and only one that is shown to
     * beat every other has a `worst` of 1. */
    size_t best, worst;
    bool settled;    /* else it needs another round */
    bool undecided;  /* against some other impl, neither a difference nor a tie was shown */
    size_t attempts; /* the most that any of its pairs took */
} ranking_place;

typedef struct {
    /* The number of impls over all shapes, for the multiple-comparison correction. Pairs need not
     * be counted, because a winner has to pass every one of its tests. */
    double impls;
    bool higher_is_better;
} ranking_rules;

/* The minimum change that applies, as a fraction. `min_change` is 0 for the default. */
double ranking_min_change(double min_change, double tick, double value);

void ranking_judge(const ranking_entrant *entrants, size_t count, const ranking_rules *rules,
                   ranking_place *places);

/* How many times better than `reference` it is: the median over the rounds that measured both,
 * throttled ones apart. NaN where there is none. */
double ranking_speedup(const ranking_entrant *entrant, const ranking_entrant *reference,
                       bool higher_is_better);
