/* How often the gate's method accuses equal code, and catches a 2% slowdown, in simulated gates of
 * 20 to 10,000 cases. The verdicts are the service's own; only the measurements are made up. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "compare/attempts.h"

enum { TICK_NS = 32, PROCESSES = 2000, MOST_SAMPLES = 1100, SLOWED_CASES = 1000 };

typedef struct {
    int samples;
    double quantiles_ns[ATTEMPT_QUANTILES];
} kernel;

/* gdn_decode/tuned as measured on an H200, from 2 to 260 µs. */
static const kernel KERNELS[] = {
    {45, {2208, 2240, 2253, 2272, 2272, 2272, 2304, 2304, 2323, 2336, 2336,
          2367, 2368, 2368, 2394, 2400, 2400, 2400, 2432, 2458, 2496}},
    {67, {3136, 3168, 3200, 3200, 3232, 3248, 3264, 3264, 3296, 3296, 3328,
          3328, 3347, 3360, 3392, 3424, 3456, 3457, 3514, 3670, 4735}},
    {67, {4704, 4768, 4768, 4800, 4800, 4832, 4832, 4863, 4864, 4864, 4896,
          4928, 4928, 4960, 4966, 5024, 5056, 5056, 5114, 5238, 5888}},
    {100, {8256, 8320, 8352, 8378, 8384, 8416, 8416, 8448, 8480, 8480, 8511,
           8512, 8512, 8544, 8576, 8608, 8640, 8672, 8768, 8840, 9408}},
    {337, {15200, 15392, 15424, 15456, 15488, 15519, 15520, 15552, 15552, 15584, 15616,
           15648, 15680, 15712, 15751, 15808, 15865, 15935, 16128, 16352, 16929}},
    {100, {31775, 31904, 31996, 32000, 32057, 32064, 32096, 32128, 32160, 32192, 32224,
           32256, 32288, 32352, 32416, 32512, 32806, 33215, 33440, 33567, 34143}},
    {337, {31039, 31296, 31392, 31456, 31520, 31552, 31584, 31647, 31661, 31712, 31776,
           31840, 31904, 32000, 32064, 32160, 32378, 32723, 32909, 33094, 34015}},
    {505, {62815, 63174, 63391, 63456, 63583, 63679, 63775, 63904, 64159, 64345, 64512,
           64640, 64704, 64799, 64895, 64959, 65055, 65152, 65216, 65376, 65951}},
    {1020, {61855, 62176, 62304, 62399, 62463, 62552, 62656, 62752, 62911, 63103, 63328,
            63551, 63679, 63775, 63840, 63935, 64000, 64095, 64195, 64383, 65247}},
    {757, {62432, 62655, 62688, 62751, 62783, 62816, 62911, 63027, 63584, 63839, 64000,
           64064, 64128, 64192, 64255, 64288, 64351, 64415, 64448, 64544, 64799}},
    {30, {128799, 128896, 128982, 129034, 129132, 129199, 129270, 129311, 129330, 129375, 129423,
          129471, 129496, 129563, 129628, 129767, 130150, 130362, 130947, 131334, 131776}},
    {67, {257438, 257851, 258014, 258171, 258277, 258590, 258673, 258753, 258987, 259252, 259486,
          259774, 259793, 259866, 259940, 260062, 260184, 260232, 260376, 260670, 261758}},
};

typedef struct {
    const char *name;
    double between;    /* a factor on the measured spread between processes */
    double wild_share; /* of measurements, which something slows by up to 30% */
    bool even_modes; /* from 20 µs up, half the samples take 1.2 µs more, give or take 5% of them */
    bool has_targets;
} world;

static const world WORLDS[] = {
    {"as measured", 1, 0, false, true},
    {"two even modes", 1, 0, true, true},
    {"three times the spread", 3, 0, false, false},
    {"one in 20 disturbed", 1, 0.05, false, false},
};

static unsigned short seed[3] = {1, 2, 3};
static side_reading pools[COUNT_OF(KERNELS)][PROCESSES];

static double normal(void)
{
    const double radius = sqrt(-2 * log(1 - erand48(seed)));
    return radius * cos(2 * M_PI * erand48(seed));
}

static double median_ns(size_t k)
{
    return KERNELS[k].quantiles_ns[ATTEMPT_QUANTILES / 2];
}

static double interpolate(const double *sorted, int count, double share)
{
    const double place = share * (count - 1);
    const int low = (int)fmin(place, count - 2);
    return sorted[low] + (place - low) * (sorted[low + 1] - sorted[low]);
}

static int ascending(const void *left, const void *right)
{
    const double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

/* One process draws as many samples as the real one took. */
static side_reading sample_process(size_t k, const world *w)
{
    const int n = KERNELS[k].samples;
    const double upper_share = w->even_modes && median_ns(k) >= 20000 ? 0.5 + 0.05 * normal() : 0;
    double samples[MOST_SAMPLES], quantiles[ATTEMPT_QUANTILES];
    for (int i = 0; i < n; i++) {
        const double ns = interpolate(KERNELS[k].quantiles_ns, ATTEMPT_QUANTILES, erand48(seed));
        samples[i] = TICK_NS * round((ns + (erand48(seed) < upper_share ? 1200 : 0)) / TICK_NS);
    }
    qsort(samples, (size_t)n, sizeof *samples, ascending);
    for (int i = 0; i < ATTEMPT_QUANTILES; i++)
        quantiles[i] = interpolate(samples, n, i / (ATTEMPT_QUANTILES - 1.0));
    const double reach = 0.98 / sqrt(n), level = attempts_level(quantiles);
    const double interval =
        interpolate(samples, n, 0.5 + reach) - interpolate(samples, n, 0.5 - reach);
    return (side_reading){.kind = READING_GOOD, .level = level, .error = interval / (3.92 * level)};
}

/* Eight processes spanned up to 0.28% at 30 µs and more, and up to 1.4% below, and eight normal
 * figures span 2.85 deviations. All of that is added to the noise of sampling, although it includes
 * it. Half its variance is taken to be `common` to all the cases of a process. */
static side_reading measure(size_t k, const world *w, double common, double factor)
{
    side_reading reading = pools[k][(size_t)(erand48(seed) * PROCESSES)];
    const double spread = w->between * (median_ns(k) >= 20000 ? 0.0028 : 0.014) / 2.85;
    reading.level *= factor * (1 + spread * (common + normal()) / M_SQRT2);
    if (erand48(seed) < w->wild_share)
        reading.level *= 1 + 0.3 * erand48(seed);
    return reading;
}

typedef struct {
    double of[ATTEMPTS_MOST][SIDES];
} process_offsets;

static process_offsets start_gate(void)
{
    process_offsets offsets;
    for (int i = 0; i < ATTEMPTS_MOST * SIDES; i++)
        offsets.of[i / SIDES][i % SIDES] = normal();
    return offsets;
}

static attempt_verdict settle(size_t k, const world *w, const process_offsets *offsets, int cases,
                              double factor)
{
    const attempt_rules rules = {{true, true}, fmax(0.01, 2 * TICK_NS / median_ns(k)), cases};
    paired_attempt attempts[ATTEMPTS_MOST];
    attempt_verdict verdict = {0};
    for (size_t i = 0; !verdict.settled; i++) {
        for (int side = 0; side < SIDES; side++)
            attempts[i].sides[side] =
                measure(k, w, offsets->of[i][side], side == SIDE_HEAD ? factor : 1);
        /* The first attempt that settles it counts, so there is no need to ask after each. */
        if (((i + 1) & i) == 0 || i + 1 == ATTEMPTS_MOST)
            verdict = attempts_judge(attempts, i + 1, &rules);
    }
    return verdict;
}

/* Gives the share of gates that failed. */
static double try_equal_code(const world *w, int cases, int gates)
{
    int failed = 0;
    double attempts = 0, rounds = 0;
    for (int gate = 0; gate < gates; gate++) {
        const process_offsets offsets = start_gate();
        bool accused = false;
        size_t most = 0;
        for (int i = 0; i < cases; i++) {
            const attempt_verdict verdict =
                settle((size_t)i % COUNT_OF(KERNELS), w, &offsets, cases, 1);
            accused |= verdict.direction > 0;
            attempts += (double)verdict.used;
            most = verdict.used > most ? verdict.used : most;
        }
        failed += accused;
        rounds += (double)most;
    }
    printf("| %s | %d | %d of %d | %.2f | %.1f ", w->name, cases, failed, gates,
           attempts / cases / gates, rounds / gates);
    return (double)failed / gates;
}

/* Gives the share caught, for the kernel of 20 µs or more where that is least. */
static double try_slowdown(const world *w, int cases)
{
    double least = 1, attempts = 0, tried = 0;
    for (size_t k = 0; k < COUNT_OF(KERNELS); k++) {
        if (median_ns(k) < 20000)
            continue;
        double caught = 0;
        for (int i = 0; i < SLOWED_CASES; i++) {
            const process_offsets offsets = start_gate();
            const attempt_verdict verdict = settle(k, w, &offsets, cases, 1.02);
            caught += verdict.direction > 0;
            attempts += (double)verdict.used;
        }
        tried += SLOWED_CASES;
        least = fmin(least, caught / SLOWED_CASES);
    }
    printf("| %.1f%% | %.1f |\n", 100 * least, attempts / tried);
    return least;
}

int main(void)
{
    static const int sizes[][2] = {{20, 5000}, {500, 500}, {10000, 200}};
    bool held = true;
    puts("| noise | cases | equal code failed | attempts per case | rounds | 2% caught | its "
         "attempts |");
    for (const world *w = WORLDS; w < WORLDS + COUNT_OF(WORLDS); w++) {
        for (size_t i = 0; i < COUNT_OF(KERNELS) * PROCESSES; i++)
            pools[i / PROCESSES][i % PROCESSES] = sample_process(i / PROCESSES, w);
        for (size_t i = 0; i < COUNT_OF(sizes); i++) {
            held &= try_equal_code(w, sizes[i][0], sizes[i][1]) <= 0.01;
            held &= try_slowdown(w, sizes[i][0]) >= 0.95 || !w->has_targets;
            fflush(stdout);
        }
    }
    puts(held ? "ok" : "MISSED");
    return !held;
}
