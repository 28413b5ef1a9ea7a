#include "compare/attempts.h"

#include <math.h>
#include <stdlib.h>

#include "compare/significance.h"

enum { FEWEST_FOR_T = 4, FEWEST_FOR_MEDIAN = 6, MOST_THROTTLED = 3 };

/* The share of its wealth that the sign test stakes on each attempt. */
static const double STAKE = 0.9;

/* Figures that a timer has rounded can agree exactly by chance. As a share of the least change. */
static const double LEAST_SPREAD = 0.05;

typedef struct {
    double shift; /* the logarithm of head over base */
    double error;
    size_t attempt;
} paired_shift;

double attempts_level(const double quantiles[ATTEMPT_QUANTILES])
{
    enum { FIRST = 2, LAST = 18 };
    double sum = (quantiles[FIRST] + quantiles[LAST]) / 2;
    for (int i = FIRST + 1; i < LAST; i++)
        sum += quantiles[i];
    return sum / (LAST - FIRST);
}

static paired_shift shift_of(const paired_attempt *attempts, size_t at)
{
    const side_reading *base = &attempts[at].sides[SIDE_BASE],
                       *head = &attempts[at].sides[SIDE_HEAD];
    const double size = fabs(base->level) + fabs(head->level);
    const double shift = base->level > 0 && head->level > 0 ? log(head->level / base->level)
                         : size > 0                         ? 2 * (head->level - base->level) / size
                                                            : 0;
    return (paired_shift){shift, hypot(base->error, head->error), at};
}

static bool reaches(double shift, double least)
{
    return fabs(expm1(shift)) >= least * (1 - 1e-9);
}

static int by_shift(const void *left, const void *right)
{
    const paired_shift *a = left, *b = right;
    if (a->shift != b->shift)
        return a->shift < b->shift ? -1 : 1;
    return (a->attempt > b->attempt) - (a->attempt < b->attempt);
}

/* Of two middle ones, that which claims less. */
static paired_shift median_of(const paired_shift *shifts, size_t count)
{
    paired_shift sorted[ATTEMPTS_MOST];
    for (size_t i = 0; i < count; i++)
        sorted[i] = shifts[i];
    qsort(sorted, count, sizeof *sorted, by_shift);
    const paired_shift low = sorted[(count - 1) / 2], high = sorted[count / 2];
    return fabs(low.shift) < fabs(high.shift) ? low : high;
}

typedef struct {
    double mean, error;
} mean_shift;

static mean_shift mean_of(const paired_shift *shifts, size_t count, double least)
{
    double sum = 0, squares = 0;
    for (size_t i = 0; i < count; i++)
        sum += shifts[i].shift;
    const double n = (double)count, mean = sum / n;
    for (size_t i = 0; i < count; i++)
        squares += (shifts[i].shift - mean) * (shifts[i].shift - mean);
    return (mean_shift){mean, fmax(sqrt(squares / (n - 1)), LEAST_SPREAD * least) / sqrt(n)};
}

/* Student's test. It has half of the chance of a false alarm, shared among all looks at all cases.
 */
static bool mean_is_sure(mean_shift found, size_t count, int direction, double cases)
{
    const double looks = ATTEMPTS_MOST - FEWEST_FOR_T;
    return count >= FEWEST_FOR_T &&
           direction * found.mean >
               significance_widen(significance_z(2 * looks * cases), count) * found.error;
}

/* A sign test, which one wild attempt cannot blind. It bets on each sign in turn. With equal code
 * the bets are fair, so wealth ever reaches W with a chance of 1 / W at most (Ville's inequality).
 * Each direction has a quarter of the chance of a false alarm. */
static bool signs_are_sure(const paired_shift *shifts, size_t count, int direction, double cases)
{
    double wealth = 1;
    for (size_t i = 0; i < count; i++)
        wealth *= 1 + STAKE * direction * ((shifts[i].shift > 0) - (shifts[i].shift < 0));
    return wealth >= 4 * cases / SIGNIFICANCE_FALSE_ALARMS;
}

static bool is_plainly_alike(paired_shift one, double least)
{
    return fabs(one.shift) < least / 2 && fabs(one.shift) + 2 * one.error < least;
}

/* The first shift only picks the case out. It was picked for being large, so it is no evidence. */
static void judge_shifts(const paired_shift *shifts, size_t count, const attempt_rules *rules,
                         attempt_verdict *verdict)
{
    const paired_shift *fresh = shifts + 1;
    const size_t n = count - 1;
    const paired_shift middle = n ? median_of(fresh, n) : shifts[0];
    verdict->shown[SIDE_BASE] = verdict->shown[SIDE_HEAD] = middle.attempt;
    verdict->noisy = reaches(middle.shift, rules->least);
    if (n < 2) {
        verdict->settled = is_plainly_alike(middle, rules->least);
        return;
    }
    const mean_shift found = mean_of(fresh, n, rules->least);
    const int direction = middle.shift > 0 ? 1 : -1;
    if (!verdict->noisy) {
        verdict->settled = fabs(found.mean) + 2 * found.error < rules->least ||
                           (n >= FEWEST_FOR_MEDIAN && fabs(middle.shift) < rules->least / 2);
    } else if (mean_is_sure(found, n, direction, rules->cases) ||
               signs_are_sure(fresh, n, direction, rules->cases)) {
        verdict->settled = true;
        verdict->noisy = false;
        verdict->direction = direction;
    }
}

static void judge_figures(const paired_attempt *attempts, const attempt_rules *rules,
                          attempt_verdict *verdict)
{
    paired_shift shifts[ATTEMPTS_MOST], throttled[ATTEMPTS_MOST];
    size_t count = 0, throttled_count = 0;
    for (size_t i = 0; i < verdict->used; i++) {
        const side_reading *base = &attempts[i].sides[SIDE_BASE],
                           *head = &attempts[i].sides[SIDE_HEAD];
        verdict->head_failures += head->kind != READING_GOOD;
        if (base->kind != READING_GOOD || head->kind != READING_GOOD)
            continue;
        if (base->throttled || head->throttled)
            throttled[throttled_count++] = shift_of(attempts, i);
        else
            shifts[count++] = shift_of(attempts, i);
    }
    if (count)
        judge_shifts(shifts, count, rules, verdict);
    if (verdict->settled || throttled_count < MOST_THROTTLED || throttled_count <= count)
        return;
    const paired_shift middle = median_of(throttled, throttled_count);
    verdict->shown[SIDE_BASE] = verdict->shown[SIDE_HEAD] = middle.attempt;
    verdict->throttled = verdict->noisy || reaches(middle.shift, rules->least);
    verdict->settled = true;
    verdict->noisy = false;
}

typedef struct {
    reading_kind kind;
    size_t shown;
    bool tied;
} side_standing;

/* A wrong answer is never chance, so once is enough. An error or a skip must be the rule. */
static side_standing standing_of(const paired_attempt *attempts, size_t count, int side)
{
    size_t good = 0, last_good = 0, last_other = 0;
    for (size_t i = 0; i < count; i++) {
        const reading_kind kind = attempts[i].sides[side].kind;
        if (kind == READING_WRONG)
            return (side_standing){kind, i, false};
        good += kind == READING_GOOD;
        *(kind == READING_GOOD ? &last_good : &last_other) = i;
    }
    const size_t shown = 2 * good > count ? last_good : last_other;
    return (side_standing){attempts[shown].sides[side].kind, shown, 2 * good == count};
}

static attempt_verdict judge_first(const paired_attempt *attempts, size_t count,
                                   const attempt_rules *rules)
{
    const side_standing base = standing_of(attempts, count, SIDE_BASE),
                        head = standing_of(attempts, count, SIDE_HEAD);
    attempt_verdict verdict = {.used = count,
                               .shown = {[SIDE_BASE] = base.shown, [SIDE_HEAD] = head.shown}};
    const bool head_is_bad = head.kind == READING_ERROR || head.kind == READING_WRONG;
    const bool one_sided = !rules->planned[SIDE_BASE] || !rules->planned[SIDE_HEAD];
    if (base.kind == READING_GOOD && head.kind == READING_GOOD)
        judge_figures(attempts, rules, &verdict);
    else if (count == 1)
        verdict.settled = base.kind == head.kind || (one_sided && !head_is_bad);
    else
        verdict.settled = !base.tied && !head.tied;
    verdict.head_lost = head.kind != READING_GOOD && head.kind != base.kind;
    verdict.settled |= count == ATTEMPTS_MOST;
    verdict.noisy &= count == ATTEMPTS_MOST;
    return verdict;
}

attempt_verdict attempts_judge(const paired_attempt *attempts, size_t count,
                               const attempt_rules *rules)
{
    attempt_verdict verdict = {0};
    for (size_t i = 0; i < count && !verdict.settled; i++) {
        if (attempts[i].sides[SIDE_BASE].kind == READING_CUT_SHORT ||
            attempts[i].sides[SIDE_HEAD].kind == READING_CUT_SHORT)
            break;
        verdict = judge_first(attempts, i + 1, rules);
    }
    return verdict;
}
