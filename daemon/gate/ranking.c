#include "gate/ranking.h"

#include <math.h>

#include "base/order.h"
#include "gate/reading.h"

/* A gate may clear a case after one attempt. Ranking needs more: among many impls, one would often
 * tie with the fastest by chance. */
enum { MIN_ROUNDS = 5 };

/* The floor is one timer tick, where a gate uses two. Two ticks would hide 3% of a 2 µs kernel, and
 * a level is a mean of many samples, so it resolves less than one tick. */
double ranking_min_change(double min_change, double tick, double value)
{
    return reading_min_change(min_change, tick / 2, value);
}

static size_t pair_up(const ranking_entrant *base, const ranking_entrant *head,
                      paired_attempt attempts[MAX_ATTEMPTS])
{
    size_t count = 0;
    for (size_t i = 0; i < MAX_ATTEMPTS; i++) {
        if (base->rounds[i].kind != READING_GOOD || head->rounds[i].kind != READING_GOOD)
            continue;
        side_reading *sides = attempts[count++].sides;
        sides[SIDE_BASE] = base->rounds[i];
        sides[SIDE_HEAD] = head->rounds[i];
    }
    return count;
}

static attempt_verdict gate_against(const ranking_entrant *base, const ranking_entrant *head,
                                    const ranking_rules *rules)
{
    paired_attempt attempts[MAX_ATTEMPTS];
    const attempt_rules pair_rules = {{true, true},
                                      .min_change = fmin(base->min_change, head->min_change),
                                      .cases = rules->impls,
                                      .higher_is_better = rules->higher_is_better,
                                      .min_attempts = MIN_ROUNDS};
    return attempts_judge(attempts, pair_up(base, head, attempts), &pair_rules);
}

static void note_verdict(ranking_place *place, const attempt_verdict *verdict)
{
    place->settled &= verdict->settled;
    place->undecided |= !verdict->settled || verdict->slowdown_possible || verdict->throttled;
    if (verdict->used > place->attempts)
        place->attempts = verdict->used;
}

void ranking_judge(const ranking_entrant *entrants, size_t count, const ranking_rules *rules,
                   ranking_place *places)
{
    const int worse = rules->higher_is_better ? -1 : 1;
    for (size_t i = 0; i < count; i++)
        places[i] = (ranking_place){.best = 1, .worst = count, .settled = true};
    /* Both ways round, because a gate only asks whether the head is worse. */
    for (size_t base = 0; base < count; base++) {
        for (size_t head = 0; head < count; head++) {
            if (head == base)
                continue;
            const attempt_verdict verdict = gate_against(&entrants[base], &entrants[head], rules);
            places[head].best += verdict.direction == worse;
            places[base].worst -= verdict.direction == worse;
            note_verdict(&places[base], &verdict);
            note_verdict(&places[head], &verdict);
        }
    }
}

double ranking_speedup(const ranking_entrant *entrant, const ranking_entrant *reference,
                       bool higher_is_better)
{
    paired_attempt attempts[MAX_ATTEMPTS];
    double gains[MAX_ATTEMPTS];
    size_t count = 0;
    for (size_t i = pair_up(entrant, reference, attempts); i-- > 0;) {
        const side_reading *own = &attempts[i].sides[SIDE_BASE],
                           *other = &attempts[i].sides[SIDE_HEAD];
        gains[count] = value_worsening(own->level, other->level, higher_is_better);
        count += !own->throttled && !other->throttled && !isnan(gains[count]);
    }
    return count ? exp(order_median(gains, count)) : NAN;
}
