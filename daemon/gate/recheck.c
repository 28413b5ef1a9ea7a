#include "gate/recheck.h"

#include <math.h>
#include <stdlib.h>

#include "base/text.h"
#include "store/alerts/rechecks.h"

enum {
    /* With the history run, that makes the three results that detection needs for a new level. */
    UNPAIRED_RUNS = 2,
    MIN_STEADY_VALUES = 3,
};

/* Other load can slow a CPU by a third, for long enough to spoil several runs in a row. So unpaired
 * repeats on a wall clock confirm only a slowdown of at least this factor. */
static const double MIN_WALL_CLOCK_FACTOR = 2;

static gate_comparison compare_runs(store_tx *tx, int64_t base, int64_t head)
{
    return gate_compare(tx, &(store_side){.run = base}, &(store_side){.run = head}, 0);
}

static bool has_series(const recheck_base *base, int64_t series)
{
    for (size_t i = 0; i < base->series_count; i++) {
        if (base->series[i] == series)
            return true;
    }
    return false;
}

/* Without a paired run, the old level is known only from history, where `before` may be one lucky
 * value. So all but one of the last few values must be nearer to `before` than to `after`. */
static bool was_steady(const recheck_case *found, double before, double after)
{
    int near = 0;
    for (int i = 0; i < found->earlier_count; i++)
        near += (found->earlier[i] - before) / (after - before) < 0.5;
    return near >= MIN_STEADY_VALUES && near >= found->earlier_count - 1;
}

static bool repeats_can_confirm(const compare_case *item)
{
    if (result_timers_differ(item->base, item->head))
        /* After a change of timer, a repeat gives the same new value whatever the code does, so it
         * confirms nothing. */
        return false;
    return !text_equal(item->head->key.timing, "wall") ||
           item->worsening >= log(MIN_WALL_CLOCK_FACTOR);
}

static void add_subject(store_tx *tx, recheck *check, const compare_case *item)
{
    const recheck_case found = store_recheck_case(tx, check, item->head->id);
    subject one = {.series = item->head->series,
                   .key = found.key,
                   .earlier_key = found.earlier_key,
                   .before = item->base->value,
                   .after = item->head->value};
    one.by_repeats = repeats_can_confirm(item) && was_steady(&found, one.before, one.after);
    if (found.key && (check->good || one.by_repeats))
        check->cases.subjects[check->cases.subject_count++] = one;
    else
        subject_free(&one);
}

/* Compares the job with the next earlier run, and takes the cases that look worse as subjects.
 * Like the functions after it, returns whether the subjects need a run. */
static bool begin(store_tx *tx, recheck *check, bool can_pair)
{
    recheck_base base = store_recheck_next_base(tx, check);
    remeasurement_clear(&check->cases);
    check->repeats = 0;
    check->last_good_run = base.run;
    if (!base.run)
        return false;
    free(check->good);
    check->good =
        can_pair && !text_equal(base.commit, check->commit) ? text_dup(base.commit) : NULL;
    gate_comparison run = compare_runs(tx, base.run, check->history_run);
    const comparison *compared = run.stored.compared;
    for (size_t i = 0; i < compared->count && check->cases.subject_count < MAX_SUBJECTS; i++) {
        const compare_case *item = &compared->cases[i];
        const bool looks_worse = item->change == CHANGE_REGRESSED ||
                                 ((item->noisy || item->other_timer) && item->worsening > 0);
        if (looks_worse && has_series(&base, item->head->series))
            add_subject(tx, check, item);
    }
    gate_comparison_free(&run);
    free(base.commit);
    free(base.series);
    return check->cases.subject_count > 0;
}

/* Where both commits are now slow the regression is real too, although no commit caused it. */
static bool learn_from_paired(remeasurement *cases, const gate_comparison *run)
{
    remeasure_confirm_regressed(cases, run);
    for (subject *one = cases->subjects; one < cases->subjects + cases->subject_count; one++) {
        const compare_case *item = remeasure_find_case(run, one->series);
        if (item && one->by_repeats && remeasure_level_of(item, one) == LEVEL_NEW) {
            one->finding = CONFIRMED_BY_REPEATS;
            one->ratio = item->head->value / one->before;
        }
    }
    return false;
}

/* Only the cases that are worse again remain subjects. */
static bool learn_from_unpaired(recheck *check, const gate_comparison *run)
{
    remeasurement *cases = &check->cases;
    const bool is_last = ++check->repeats >= UNPAIRED_RUNS;
    size_t kept = 0;
    for (size_t i = 0; i < cases->subject_count; i++) {
        subject one = cases->subjects[i];
        const compare_case *item = remeasure_find_case(run, one.series);
        if (!item || item->change != CHANGE_REGRESSED || !repeats_can_confirm(item)) {
            subject_free(&one);
            continue;
        }
        one.finding = is_last ? CONFIRMED_BY_REPEATS : UNCONFIRMED;
        one.ratio = item->ratio;
        cases->subjects[kept++] = one;
    }
    cases->subject_count = kept;
    return kept && !is_last;
}

static bool learn(store_tx *tx, recheck *check)
{
    gate_comparison run = check->good ? gate_compare_run(tx, check->run)
                                      : compare_runs(tx, check->last_good_run, check->run);
    const bool unmeasured = !check->good && (run.stored.compared->counts[CHANGE_MISSING] ||
                                             check->run_state == STATE_FAILED);
    const bool needs_run =
        remeasure_should_retry(&check->cases, &run, unmeasured) ||
        (check->good ? learn_from_paired(&check->cases, &run) : learn_from_unpaired(check, &run));
    gate_comparison_free(&run);
    return needs_run;
}

wanted_run recheck_step(store_tx *tx, recheck *check, bool can_pair)
{
    const bool needs_run = check->run && check->run_state != STATE_CANCELLED
                               ? learn(tx, check)
                               : begin(tx, check, can_pair);
    return (wanted_run){needs_run ? &check->cases : NULL, PURPOSE_CONFIRM, check->good,
                        check->commit, 0};
}
