/* How often the gate's method passes equal code, and catches a 2% slowdown, in simulated gates of
 * 20 to 10,000 cases. The verdicts are the service's own, of attempts drawn from real gates. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "gate/attempts.h"
#include "util/file.h"

enum { TICK_NS = 32, MAX_KERNELS = 100, MAX_RECORDED_ATTEMPTS = 1000, SLOWED_CASES = 10000 };
enum { MAX_BYTES = 16 << 20 };

/* From `bench_gate.py --noise`. A line is a case, with four numbers for each gate:
 * the base's level and error, then the head's, in ns. */
static const char NOISE_FILE[] = "tests/bench/gate_noise_h200.txt";

typedef struct {
    paired_attempt attempts[MAX_RECORDED_ATTEMPTS];
    size_t count;
} kernel;

typedef struct {
    const char *name;
    double spread;     /* a factor on the difference between the sides, which their errors hide */
    double wild_share; /* of measurements, which something slows by up to 30% */
    bool has_targets;
} world;

static const world WORLDS[] = {
    {"as measured", 1, 0, true},
    {"twice the spread", 2, 0, false},
    {"one in 20 disturbed", 1, 0.05, false},
};

static unsigned short seed[3] = {1, 2, 3};
static kernel kernels[MAX_KERNELS];
static size_t kernel_count;

static bool read_side(char **at, side_reading *side)
{
    const double level = strtod(*at, at), error = strtod(*at, at);
    *side = (side_reading){.kind = READING_GOOD, .level = level, .error = error / level};
    return level > 0;
}

static bool read_kernel(char *line, kernel *k)
{
    paired_attempt next;
    while (k->count < MAX_RECORDED_ATTEMPTS && read_side(&line, &next.sides[SIDE_BASE]) &&
           read_side(&line, &next.sides[SIDE_HEAD]))
        k->attempts[k->count++] = next;
    return k->count > 0 && !*line;
}

static bool read_noise(const char *path)
{
    kb_error err;
    char *text = file_read_text(path, MAX_BYTES, &err);
    if (!text) {
        fprintf(stderr, "%s\n", err.message);
        return false;
    }
    bool ok = true;
    for (char *rest = text; ok && rest && *rest; kernel_count++)
        ok = kernel_count < MAX_KERNELS && read_kernel(strsep(&rest, "\n"), &kernels[kernel_count]);
    free(text);
    if (ok && kernel_count > 0)
        return true;
    fprintf(stderr, "%s:%zu: expected up to %d lines of up to %d groups of four numbers\n", path,
            kernel_count, MAX_KERNELS, MAX_RECORDED_ATTEMPTS);
    return false;
}

static double time_ns(size_t k)
{
    return kernels[k].attempts[0].sides[SIDE_BASE].level;
}

/* The sides take turns to go first, and the base always did in the file. */
static paired_attempt draw_attempt(size_t k, const world *w, bool head_first, double factor)
{
    const paired_attempt *real =
        &kernels[k].attempts[(size_t)(erand48(seed) * (double)kernels[k].count)];
    paired_attempt drawn = {{[SIDE_BASE] = real->sides[head_first ? SIDE_HEAD : SIDE_BASE],
                             [SIDE_HEAD] = real->sides[head_first ? SIDE_BASE : SIDE_HEAD]}};
    side_reading *base = &drawn.sides[SIDE_BASE], *head = &drawn.sides[SIDE_HEAD];
    head->level = base->level * pow(head->level / base->level, w->spread) * factor;
    for (int side = 0; side < SIDES; side++)
        if (erand48(seed) < w->wild_share)
            drawn.sides[side].level *= 1 + 0.3 * erand48(seed);
    return drawn;
}

static attempt_verdict settle(size_t k, const world *w, int cases, double factor)
{
    const attempt_rules rules = {
        {true, true}, .least = fmax(0.01, 2 * TICK_NS / time_ns(k)), .cases = cases};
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
    puts(held ? "ok" : "MISSED");
    return !held;
}
