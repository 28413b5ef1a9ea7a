#include "gate/attempts.h"

#include <math.h>
#include <stdlib.h>

#include "model/result.h"
#include "stats/significance.h"

enum { MIN_FOR_T = 4, MIN_FOR_MEDIAN = 6, MIN_THROTTLED = 3 };

/* After an error, a case gets RETRIES more attempts. It gets none if one side failed in each of the
 * first MIN_ALWAYS_FAILING, since every failure may cost a whole timeout. */
enum { RETRIES = 10, MIN_ALWAYS_FAILING = 5 };

/* A case passes only once a slowdown of this share, or of its minimum change, is ruled out. */
static const double MAX_UNSEEN_SLOWDOWN = 0.05;

/* The fraction of its wealth that the sign test, a betting martingale, stakes on each attempt. */
static const double STAKE = 0.9;

/* A floor on the spread, as a share of the minimum change. Values that a timer has
 * rounded can agree exactly by chance. */
static const double MIN_SPREAD = 0.05;

/* The shift given to a value that reaches or crosses zero. It exceeds that of any real ratio. */
static const double MAX_SHIFT = 50;

typedef struct {
    double shift; /* the logarithm of head over base */
    double error; /* 0 unless both sides have an interval */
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

/* It grows with `head`, whatever the signs. */
static double shift_between(double base, double head)
{
    return copysign(fmin(value_distance(base, head), MAX_SHIFT), head - base);
}

static paired_shift shift_of(const paired_attempt *attempts, size_t at)
{
    const side_reading *base = &attempts[at].sides[SIDE_BASE],
                       *head = &attempts[at].sides[SIDE_HEAD];
    const double shift = shift_between(base->level, head->level);
    const bool has_intervals = base->error > 0 && head->error > 0;
    return (paired_shift){shift, has_intervals ? hypot(base->error, head->error) : 0, at};
}

static bool reaches(double shift, double min_change)
{
    return fabs(expm1(shift)) >= min_change * (1 - 1e-9);
}

static int by_shift(const void *left, const void *right)
{
    const paired_shift *a = left, *b = right;
    if (a->shift != b->shift)
        return a->shift < b->shift ? -1 : 1;
    return (a->attempt > b->attempt) - (a->attempt < b->attempt);
}

/* For an even count, the middle one that is nearer to no change. */
static paired_shift median_of(const paired_shift *shifts, size_t count)
{
    paired_shift sorted[MAX_ATTEMPTS];
    for (size_t i = 0; i < count; i++)
        sorted[i] = shifts[i];
    qsort(sorted, count, sizeof *sorted, by_shift);
    const paired_shift low = sorted[(count - 1) / 2], high = sorted[count / 2];
    return fabs(low.shift) < fabs(high.shift) ? low : high;
}

typedef struct {
    double mean, error;
} mean_shift;

static mean_shift mean_of(const paired_shift *shifts, size_t count, double min_change)
{
    double sum = 0, squares = 0;
    for (size_t i = 0; i < count; i++)
        sum += shifts[i].shift;
    const double n = (double)count, mean = sum / n;
    for (size_t i = 0; i < count; i++)
        squares += (shifts[i].shift - mean) * (shifts[i].shift - mean);
    return (mean_shift){mean, fmax(sqrt(squares / (n - 1)), MIN_SPREAD * min_change) / sqrt(n)};
}

/* Student's t-test. It gets half of the allowed chance of a false alarm, divided among all attempts
 * of all cases. */
static bool mean_is_sure(mean_shift found, size_t count, int direction, double cases)
{
    const double looks = MAX_ATTEMPTS - MIN_FOR_T;
    return count >= MIN_FOR_T &&
           direction * found.mean >
               significance_widen(significance_z(2 * looks * cases), count) * found.error;
}

static int side_of(double shift, double bound)
{
    return (shift > bound) - (shift < bound);
}

/* A sequential sign test, which is robust to outliers. It bets that each shift in turn lies in
 * `direction` from `bound`, and returns the resulting wealth. If the true median is `bound` the
 * bets are fair, so the wealth ever reaches W with a chance of at most 1 / W (Ville's inequality).
 */
static double bet_on_signs(const paired_shift *shifts, size_t count, int direction, double bound)
{
    double wealth = 1;
    for (size_t i = 0; i < count; i++)
        wealth *= 1 + STAKE * direction * side_of(shifts[i].shift, bound);
    return wealth;
}

/* Each direction has a quarter of the chance of a false alarm. */
static bool signs_are_sure(const paired_shift *shifts, size_t count, int direction, double cases)
{
    return bet_on_signs(shifts, count, direction, 0) >= 4 * cases / SIGNIFICANCE_FALSE_ALARMS;
}

static int worse_direction(const attempt_rules *rules)
{
    return rules->higher_is_better ? -1 : 1;
}

/* The size of the shift that makes the value worse by `share`. A value cannot fall by 100% or more.
 */
static double size_of_worsening(double share, const attempt_rules *rules)
{
    return rules->higher_is_better ? -log1p(-fmin(share, 0.99)) : log1p(share);
}

/* Uses the t-test or the sign test. A noisier head only makes this harder to show. The test after
 * the last attempt is made once, so it needs no correction for repeated testing. */
static bool slowdown_is_ruled_out(const paired_shift *shifts, size_t count,
                                  const attempt_rules *rules, bool is_last_look)
{
    if (count < 2)
        return false;
    const int worse = worse_direction(rules);
    const double bar = size_of_worsening(fmax(MAX_UNSEEN_SLOWDOWN, rules->min_change), rules);
    const double z = significance_z(is_last_look ? 1 : MAX_ATTEMPTS);
    const mean_shift found = mean_of(shifts, count, log1p(rules->min_change));
    if (worse * found.mean + significance_widen(z, count) * found.error < bar ||
        bet_on_signs(shifts + 1, count - 1, -worse, worse * bar) >= 1 / SIGNIFICANCE_FALSE_ALARMS)
        return true;
    int lead = 0;
    for (size_t i = 0; i < count; i++)
        lead -= side_of(worse * shifts[i].shift, bar);
    return is_last_look && lead > z * sqrt((double)count);
}

/* Whether the difference is clearly under the minimum change. `middle` is the shifts' median. */
static bool are_alike(const paired_shift *shifts, size_t count, paired_shift middle,
                      const attempt_rules *rules)
{
    const double min_change = size_of_worsening(rules->min_change, rules),
                 size = fabs(middle.shift);
    if (count == 1)
        return size < min_change / 2 && size + 2 * middle.error < min_change;
    const mean_shift found = mean_of(shifts, count, min_change);
    return fabs(found.mean) + 2 * found.error < min_change ||
           (count >= MIN_FOR_MEDIAN && size < min_change / 2);
}

static void show(attempt_verdict *verdict, paired_shift middle)
{
    verdict->shown[SIDE_BASE] = verdict->shown[SIDE_HEAD] = middle.attempt;
}

/* A case gets more attempts because its first shift was large, so that shift is biased and is no
 * evidence of a change. It does show how far attempts can differ, so it still counts against ruling
 * out a slowdown. */
static void judge_shifts(const paired_shift *shifts, size_t count, const attempt_rules *rules,
                         attempt_verdict *verdict)
{
    if (count == 1) {
        show(verdict, shifts[0]);
        verdict->settled =
            (shifts[0].error > 0 || rules->is_exact) && are_alike(shifts, 1, shifts[0], rules);
        return;
    }
    /* An exact metric needs no test once it has repeated. One that varies, for example with an
     * autotuner's choice, is tested like a time. */
    if (rules->is_exact && count == 2 && shifts[0].shift == shifts[1].shift) {
        show(verdict, shifts[1]);
        verdict->settled = true;
        verdict->direction =
            reaches(shifts[1].shift, rules->min_change) ? side_of(shifts[1].shift, 0) : 0;
        return;
    }
    const paired_shift *fresh = shifts + 1;
    const size_t n = count - 1;
    const paired_shift middle = median_of(fresh, n);
    const int direction = middle.shift > 0 ? 1 : -1;
    show(verdict, middle);
    if (!reaches(middle.shift, rules->min_change)) {
        verdict->settled = are_alike(fresh, n, middle, rules) &&
                           slowdown_is_ruled_out(shifts, count, rules, false);
    } else if (n > 1 &&
               (mean_is_sure(mean_of(fresh, n, rules->min_change), n, direction, rules->cases) ||
                signs_are_sure(fresh, n, direction, rules->cases))) {
        verdict->settled = true;
        verdict->direction = direction;
    }
}

typedef struct {
    paired_shift items[MAX_ATTEMPTS];
    size_t count;
} shift_list;

/* The attempts that were good on both sides. */
typedef struct {
    shift_list clean, throttled;
    shift_list unflattering; /* all but those in which only the base was throttled */
} good_attempts;

static void collect_good(const paired_attempt *attempts, size_t count, good_attempts *good)
{
    good->clean.count = good->throttled.count = good->unflattering.count = 0;
    for (size_t i = 0; i < count; i++) {
        const side_reading *base = &attempts[i].sides[SIDE_BASE],
                           *head = &attempts[i].sides[SIDE_HEAD];
        if (base->kind != READING_GOOD || head->kind != READING_GOOD)
            continue;
        const paired_shift shift = shift_of(attempts, i);
        shift_list *list = base->throttled || head->throttled ? &good->throttled : &good->clean;
        list->items[list->count++] = shift;
        if (head->throttled || !base->throttled)
            good->unflattering.items[good->unflattering.count++] = shift;
    }
}

/* Where most attempts were throttled, no change is reported as real. */
static void judge_throttled(const good_attempts *good, const attempt_rules *rules,
                            attempt_verdict *verdict)
{
    const shift_list *fair = &good->unflattering;
    const paired_shift middle = median_of(good->throttled.items, good->throttled.count);
    const bool looks_changed = reaches(middle.shift, rules->min_change);
    show(verdict, middle);
    verdict->throttled = looks_changed && worse_direction(rules) * middle.shift > 0;
    verdict->settled =
        verdict->throttled || slowdown_is_ruled_out(fair->items, fair->count, rules, false);
    verdict->noisy = verdict->settled && looks_changed && !verdict->throttled;
}

static void judge_values(const paired_attempt *attempts, const attempt_rules *rules,
                         attempt_verdict *verdict)
{
    good_attempts good;
    collect_good(attempts, verdict->used, &good);
    if (good.clean.count)
        judge_shifts(good.clean.items, good.clean.count, rules, verdict);
    const bool mostly_throttled =
        good.throttled.count >= MIN_THROTTLED && good.throttled.count > good.clean.count;
    if (!verdict->settled && mostly_throttled)
        judge_throttled(&good, rules, verdict);
    if (verdict->settled || verdict->used < MAX_ATTEMPTS)
        return;
    const shift_list *evidence = mostly_throttled ? &good.unflattering : &good.clean;
    verdict->noisy = true;
    verdict->slowdown_possible =
        !slowdown_is_ruled_out(evidence->items, evidence->count, rules, true);
}

typedef struct {
    size_t count;
    size_t last; /* the attempt */
} occurrences;

typedef struct {
    occurrences good, skips, wrong, faults, errors; /* errors include faults */
} side_record;

static bool is_error(reading_kind kind)
{
    return kind == READING_ERROR || kind == READING_FAULT;
}

bool attempts_is_failure(reading_kind kind)
{
    return is_error(kind) || kind == READING_WRONG;
}

static side_record record_of(const paired_attempt *attempts, size_t count, int side)
{
    side_record record = {0};
    for (size_t i = 0; i < count; i++) {
        const reading_kind kind = attempts[i].sides[side].kind;
        occurrences *seen = kind == READING_GOOD    ? &record.good
                            : kind == READING_WRONG ? &record.wrong
                            : is_error(kind)        ? &record.errors
                                                    : &record.skips;
        *seen = (occurrences){seen->count + 1, i};
        if (kind == READING_FAULT)
            record.faults = (occurrences){record.faults.count + 1, i};
    }
    return record;
}

static size_t worst_attempt(const side_record *side)
{
    return side->wrong.count    ? side->wrong.last
           : side->faults.count ? side->faults.last
                                : side->errors.last;
}

/* A base that was ever good is shown as good: else a flaky base would pass any head as `fixed`. */
static size_t best_attempt(const side_record *side)
{
    return side->good.count    ? side->good.last
           : side->wrong.count ? side->wrong.last
           : side->skips.count ? side->skips.last
                               : side->errors.last;
}

typedef struct {
    size_t count;
    side_record base, head;
    size_t with_errors; /* attempts, on either side */
    bool retried;       /* the retries after an error have all been made */
} case_record;

static case_record case_record_of(const paired_attempt *attempts, size_t count)
{
    case_record record = {count, record_of(attempts, count, SIDE_BASE),
                          record_of(attempts, count, SIDE_HEAD), 0, true};
    for (size_t i = 0; i < count; i++) {
        const side_reading *sides = attempts[i].sides;
        if ((is_error(sides[SIDE_BASE].kind) || is_error(sides[SIDE_HEAD].kind)) &&
            record.with_errors++ == 0)
            record.retried = count > i + RETRIES;
    }
    record.retried |= count >= MIN_ALWAYS_FAILING &&
                      (record.base.errors.count == count || record.head.errors.count == count);
    return record;
}

/* The retries show whether the base fails too, and so whether the head is to blame. */
static void judge_failing_head(const case_record *record, const attempt_rules *rules,
                               attempt_verdict *verdict)
{
    const side_record *base = &record->base, *head = &record->head;
    const bool base_failed = base->errors.count > 1 || base->wrong.count;
    /* The same kind of error, once on each side, is no more the head's than the base's. */
    const bool once_each = base->errors.count == 1 && head->errors.count == 1 &&
                           head->faults.count <= base->faults.count;
    const bool newly_wrong = head->wrong.count && !base->wrong.count;
    verdict->errors_on_both = (base_failed || once_each) && !(newly_wrong && base->good.count);
    verdict->head_lost = !verdict->errors_on_both;
    verdict->shown[SIDE_HEAD] = worst_attempt(head);
    verdict->shown[SIDE_BASE] = verdict->errors_on_both ? worst_attempt(base) : best_attempt(base);
    if (newly_wrong || !rules->planned[SIDE_BASE])
        verdict->settled = record->count > 1;
    else
        verdict->settled = base_failed || record->retried;
}

/* For a head that has had at most one error. It counts as skipped unless it was good more often. */
static void judge_working_head(const paired_attempt *attempts, const case_record *record,
                               const attempt_rules *rules, attempt_verdict *verdict)
{
    const side_record *base = &record->base, *head = &record->head;
    const bool head_is_good = head->good.count > head->skips.count;
    verdict->shown[SIDE_BASE] = best_attempt(base);
    verdict->shown[SIDE_HEAD] =
        head->skips.count && !head_is_good ? head->skips.last : best_attempt(head);
    verdict->head_failures = head_is_good ? record->count - head->good.count : 0;
    verdict->base_failures = base->good.count ? record->count - base->good.count : 0;
    const reading_kind base_kind = attempts[verdict->shown[SIDE_BASE]].sides[SIDE_BASE].kind,
                       head_kind = attempts[verdict->shown[SIDE_HEAD]].sides[SIDE_HEAD].kind;
    verdict->head_lost = !head_is_good && head_kind != base_kind;
    if (head_is_good && base->good.count)
        judge_values(attempts, rules, verdict);
    else if (record->count == 1)
        verdict->settled = base_kind == head_kind || !rules->planned[SIDE_BASE];
    else
        verdict->settled = head->good.count != head->skips.count;
    verdict->settled = (verdict->settled && record->retried) || !rules->planned[SIDE_HEAD];
}

static attempt_verdict judge_first(const paired_attempt *attempts, size_t count,
                                   const attempt_rules *rules)
{
    const case_record record = case_record_of(attempts, count);
    const side_record *base = &record.base, *head = &record.head;
    attempt_verdict verdict = {.used = count};
    /* One fault or wrong answer is enough to fail the head. Other errors must recur. */
    const bool head_errs = head->faults.count || (head->errors.count && record.with_errors > 1);
    if (head_errs || (head->wrong.count && !base->wrong.count)) {
        judge_failing_head(&record, rules, &verdict);
    } else if (head->wrong.count) {
        verdict.shown[SIDE_BASE] = base->wrong.last;
        verdict.shown[SIDE_HEAD] = head->wrong.last;
        verdict.settled = true;
    } else {
        judge_working_head(attempts, &record, rules, &verdict);
    }
    verdict.settled |= count == MAX_ATTEMPTS;
    return verdict;
}

static attempt_verdict judge_in_sequence(const paired_attempt *attempts, size_t count,
                                         const attempt_rules *rules)
{
    attempt_verdict verdict = {0};
    for (size_t i = 0; i < count; i++) {
        const reading_kind base = attempts[i].sides[SIDE_BASE].kind,
                           head = attempts[i].sides[SIDE_HEAD].kind;
        if (base == READING_CUT_SHORT || head == READING_CUT_SHORT)
            break;
        /* A script runs again for the sake of its other cases, and may then fail in this one. */
        if (i + 1 >= rules->min_attempts && (!verdict.settled || attempts_is_failure(head)))
            verdict = judge_first(attempts, i + 1, rules);
    }
    return verdict;
}

/* The same test on `host_ns`, which a throttled GPU does not affect. */
static attempt_verdict judge_host_costs(const paired_attempt *attempts, size_t count,
                                        const attempt_rules *rules)
{
    paired_attempt costs[MAX_ATTEMPTS] = {0};
    for (size_t i = 0; i < count; i++) {
        for (int side = 0; side < SIDES; side++) {
            const side_reading *reading = &attempts[i].sides[side];
            costs[i].sides[side] = (side_reading){
                .kind = reading->kind, .level = reading->host_level, .error = reading->host_error};
        }
    }
    attempt_rules host_rules = *rules;
    host_rules.min_change = rules->host_min_change;
    host_rules.higher_is_better = false;
    attempt_verdict verdict = judge_in_sequence(costs, count, &host_rules);
    const double shift = count ? shift_of(costs, verdict.shown[SIDE_HEAD]).shift : 0;
    verdict.slowdown_possible &= shift > 0 && reaches(shift, host_rules.min_change);
    return verdict;
}

attempt_verdict attempts_judge(const paired_attempt *attempts, size_t count,
                               const attempt_rules *rules)
{
    attempt_verdict verdict = judge_in_sequence(attempts, count, rules);
    if (!(rules->host_min_change > 0) || verdict.head_lost || verdict.errors_on_both ||
        verdict.direction == worse_direction(rules))
        return verdict;
    const attempt_verdict host = judge_host_costs(attempts, count, rules);
    verdict.settled &= host.settled;
    verdict.used = host.used > verdict.used ? host.used : verdict.used;
    verdict.host_rose = host.direction > 0;
    verdict.host_rise_possible = host.slowdown_possible;
    if (verdict.host_rose || verdict.host_rise_possible)
        verdict.shown[SIDE_BASE] = verdict.shown[SIDE_HEAD] = host.shown[SIDE_HEAD];
    return verdict;
}
