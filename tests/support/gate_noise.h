/* gate_noise.h: attempts of equal code that real gates measured, for simulations to draw from. */
#pragma once

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "gate/ranking.h"
#include "util/file.h"

enum { TICK_NS = 32, MAX_KERNELS = 100, MAX_RECORDED_ATTEMPTS = 1000, MAX_BYTES = 16 << 20 };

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

static inline bool read_side(char **at, side_reading *side)
{
    const double level = strtod(*at, at), error = strtod(*at, at);
    *side = (side_reading){.kind = READING_GOOD, .level = level, .error = error / level};
    return level > 0;
}

static inline bool read_kernel(char *line, kernel *k)
{
    paired_attempt next;
    while (k->count < MAX_RECORDED_ATTEMPTS && read_side(&line, &next.sides[SIDE_BASE]) &&
           read_side(&line, &next.sides[SIDE_HEAD]))
        k->attempts[k->count++] = next;
    return k->count > 0 && !*line;
}

static inline bool read_noise(const char *path)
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

static inline double time_ns(size_t k)
{
    return kernels[k].attempts[0].sides[SIDE_BASE].level;
}

static inline const paired_attempt *draw_recorded(size_t k)
{
    return &kernels[k].attempts[(size_t)(erand48(seed) * (double)kernels[k].count)];
}

static inline double draw_disturbance(const world *w)
{
    return erand48(seed) < w->wild_share ? 1 + 0.3 * erand48(seed) : 1;
}

enum { VARIANTS = 20 };

/* Ranks variants of one kernel, of which the first is `speedup` times as fast as the others.
 * Each reading is from a gate of its own, so the drift between gates counts as noise too. A pair
 * keeps the verdict that first settles it, so every round can be drawn beforehand. */
static inline void rank_variants(size_t k, const world *w, double speedup,
                                 ranking_place places[VARIANTS])
{
    ranking_entrant entrants[VARIANTS];
    for (size_t i = 0; i < VARIANTS; i++) {
        entrants[i].min_change = ranking_min_change(0, TICK_NS, time_ns(k));
        for (size_t round = 0; round < MAX_ATTEMPTS; round++) {
            side_reading drawn = draw_recorded(k)->sides[nrand48(seed) % SIDES];
            drawn.level = time_ns(k) * pow(drawn.level / time_ns(k), w->spread) *
                          draw_disturbance(w) / (i == 0 ? speedup : 1);
            entrants[i].rounds[round] = drawn;
        }
    }
    ranking_judge(entrants, VARIANTS, &(ranking_rules){.impls = VARIANTS}, places);
}
