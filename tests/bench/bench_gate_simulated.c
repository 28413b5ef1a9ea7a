/* How often the gate's method passes equal code, and catches a 2% slowdown, in simulated gates of
 * 20 to 10,000 cases. The verdicts are the service's own, of attempts drawn from real gates. */
#include "base/alloc.h"
#include "gate/reading.h"
#include "support/gate_noise.h"

enum { SLOWED_CASES = 10000 };

/* The sides take turns to go first, and the base always did in the file. */
static paired_attempt draw_attempt(size_t k, const world *w, bool head_first, double factor)
{
    const paired_attempt *real = draw_recorded(k);
    paired_attempt drawn = {{[SIDE_BASE] = real->sides[head_first ? SIDE_HEAD : SIDE_BASE],
                             [SIDE_HEAD] = real->sides[head_first ? SIDE_BASE : SIDE_HEAD]}};
    side_reading *base = &drawn.sides[SIDE_BASE], *head = &drawn.sides[SIDE_HEAD];
    head->level = base->level * pow(head->level / base->level, w->spread) * factor;
    for (int side = 0; side < SIDES; side++)
        drawn.sides[side].level *= draw_disturbance(w);
    return drawn;
}

static attempt_verdict settle(size_t k, const world *w, int cases, double factor)
{
    const attempt_rules rules = {
        {true, true}, .min_change = reading_min_change(0, TICK_NS, time_ns(k)), .cases = cases};
    paired_attempt attempts[MAX_ATTEMPTS];
    attempt_verdict verdict = {0};
    for (size_t i = 0; !verdict.settled; i++) {
        attempts[i] = draw_attempt(k, w, i % 2 == 1, factor);
        /* The first attempt that settles it counts, so there is no need to ask after each. */
        if (((i + 1) & i) == 0 || i + 1 == MAX_ATTEMPTS)
            verdict = attempts_judge(attempts, i + 1, &rules);
    }
    return verdict;
}

/* Whether at most 1 gate in 100 failed, and with measured noise 99 in 100 passed. */
static bool try_equal_code(const world *w, int cases, int gates)
{
    int failed = 0, inconclusive = 0;
    double attempts = 0, rounds = 0;
    for (int gate = 0; gate < gates; gate++) {
        bool accused = false, doubted = false;
        size_t most = 0;
        for (int i = 0; i < cases; i++) {
            const attempt_verdict verdict = settle((size_t)i % kernel_count, w, cases, 1);
            accused |= verdict.direction > 0;
            doubted |= verdict.slowdown_possible;
            attempts += (double)verdict.used;
            most = verdict.used > most ? verdict.used : most;
        }
        failed += accused;
        inconclusive += doubted && !accused;
        rounds += (double)most;
    }
    printf("| %s | %d | %d of %d | %d | %.2f | %.1f ", w->name, cases, failed, gates, inconclusive,
           attempts / cases / gates, rounds / gates);
    return 100 * (failed + (w->has_targets ? inconclusive : 0)) <= gates;
}

/* Gives the share caught, for the kernel of 20 µs or more where that is least. */
static double try_slowdown(const world *w, int cases)
{
    double least = 1, all_caught = 0, attempts = 0, tried = 0;
    for (size_t k = 0; k < kernel_count; k++) {
        if (time_ns(k) < 20000)
            continue;
        double caught = 0;
        for (int i = 0; i < SLOWED_CASES; i++) {
            const attempt_verdict verdict = settle(k, w, cases, 1.02);
            caught += verdict.direction > 0;
            attempts += (double)verdict.used;
        }
        tried += SLOWED_CASES;
        all_caught += caught;
        least = fmin(least, caught / SLOWED_CASES);
    }
    if (tried == 0) {
        puts("| no kernel takes 20 µs | | |");
        return 0;
    }
    printf("| %.1f%% | %.1f%% | %.1f |\n", 100 * all_caught / tried, 100 * least, attempts / tried);
    return least;
}

int main(int argc, char **argv)
{
    static const int sizes[][2] = {{20, 10000}, {500, 2000}, {10000, 500}};
    if (!read_noise(argc > 1 ? argv[1] : NOISE_FILE))
        return 2;
    bool held = true;
    puts("| noise | cases | equal code failed | inconclusive | attempts per case | rounds | 2% "
         "caught | at worst "
         "| its attempts |");
    for (const world *w = WORLDS; w < WORLDS + COUNT_OF(WORLDS); w++) {
        for (size_t i = 0; i < COUNT_OF(sizes); i++) {
            held &= try_equal_code(w, sizes[i][0], sizes[i][1]);
            held &= try_slowdown(w, sizes[i][0]) >= 0.95 || !w->has_targets;
            fflush(stdout);
        }
    }
    puts(held ? "ok" : "FAILED");
    return !held;
}
