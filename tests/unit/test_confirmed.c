#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdlib.h>

#include <cmocka.h>

#include "alert/confirmed.h"
#include "alert/findings.h"

enum { POINTS = 60, SEEDS = 200, RETURN_POINTS = 3 };

/* A series that regresses and is reverted in turn. Paired runs confirmed each regression. */
typedef struct {
    history_point points[POINTS];
    bool slow[POINTS];
    confirmation confirmed[POINTS];
    size_t confirmed_count;
} story;

static story tell_story(unsigned short seed)
{
    unsigned short random[3] = {seed, 17, 4};
    story told = {0};
    const double ratio = 1.2 * pow(80, erand48(random));
    const double switch_chance = 0.05 + 0.4 * erand48(random);
    for (int i = 0; i < POINTS; i++) {
        const int64_t run = i + 1;
        told.slow[i] = i > 0 && told.slow[i - 1] != (erand48(random) < switch_chance);
        told.points[i] = (history_point){
            .place = {.time_ms = run, .run_time_ms = run, .run = run, .commit = (uint64_t)run},
            .result = run,
            .kind = POINT_GOOD,
            .value = (told.slow[i] ? ratio : 1) * (995 + 10 * erand48(random)),
            .tolerance_used = NAN};
        if (told.slow[i] && !told.slow[i - 1])
            told.confirmed[told.confirmed_count++] = (confirmation){run - 1, run, true, ratio};
    }
    return told;
}

static void check_first_points(story *told, size_t count, int seed)
{
    confirmation_list confirmed = {told->confirmed, 0};
    while (confirmed.count < told->confirmed_count &&
           told->confirmed[confirmed.count].run <= (int64_t)count)
        confirmed.count++;
    const series_history history = {.series = 1, .points = told->points, .count = count};
    change_list found = findings_in(&history, 1);
    confirmed_merge(&history, &confirmed, &found);

    size_t good_at_end = 0, regressions = 0, open = 0;
    while (good_at_end < count && !told->slow[count - 1 - good_at_end])
        good_at_end++;
    for (size_t i = 0; i < found.count; i++) {
        const series_change *change = &found.items[i];
        if (change->kind != ALERT_REGRESSION)
            continue;
        regressions++;
        open += !change->ended;
        if (!change->sure || !told->slow[change->first.run - 1] ||
            told->slow[change->first.run - 2])
            fail_msg("seed %d, %zu points: run %d is blamed", seed, count, (int)change->first.run);
    }
    const size_t should_be_open = confirmed.count && good_at_end < RETURN_POINTS;
    if (regressions != confirmed.count || open != should_be_open)
        fail_msg("seed %d, %zu points: %zu regressions for %zu confirmed, %zu open for %zu", seed,
                 count, regressions, confirmed.count, open, should_be_open);
    free(found.items);
}

static void each_confirmed_regression_stays_at_its_commit_until_it_is_undone(void **state)
{
    (void)state;
    for (int seed = 0; seed < SEEDS; seed++) {
        story told = tell_story((unsigned short)seed);
        for (size_t count = 1; count <= POINTS; count++)
            check_first_points(&told, count, seed);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_confirmed_regression_stays_at_its_commit_until_it_is_undone),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
