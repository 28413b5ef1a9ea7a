/* How often `run --rank` names a winner among 20 equal variants, and how often it finds one that is
 * 3% faster. The places are the command's own, of readings drawn from real gates. */
#include "base/alloc.h"
#include "support/gate_noise.h"

enum { RANKINGS = 300 }; /* of each kernel */

typedef struct {
    double rankings, with_winner, first_won, with_difference, undecided, rounds, measurements;
} tally;

static void add_rankings(tally *sum, size_t k, const world *w, double speedup)
{
    for (int i = 0; i < RANKINGS; i++) {
        ranking_place places[VARIANTS];
        rank_variants(k, w, speedup, places);
        bool has_winner = false, has_difference = false, undecided = false;
        size_t rounds = 0;
        for (const ranking_place *place = places; place < places + VARIANTS; place++) {
            has_winner |= place->worst == 1;
            has_difference |= place->best > 1;
            undecided |= place->undecided;
            rounds = place->attempts > rounds ? place->attempts : rounds;
            sum->measurements += (double)place->attempts / VARIANTS;
        }
        sum->rankings++;
        sum->with_winner += has_winner;
        sum->first_won += places[0].worst == 1;
        sum->with_difference += has_difference;
        sum->undecided += undecided;
        sum->rounds += (double)rounds;
    }
}

/* Whether both targets hold for the kernels from `from_ns` up to `to_ns`. */
static bool try_kernels(const world *w, double from_ns, double to_ns)
{
    tally equal = {0}, faster = {0};
    double least_found = 1;
    for (size_t k = 0; k < kernel_count; k++) {
        if (time_ns(k) < from_ns || time_ns(k) >= to_ns)
            continue;
        const double found_before = faster.first_won;
        add_rankings(&equal, k, w, 1);
        add_rankings(&faster, k, w, 1.03);
        least_found = fmin(least_found, (faster.first_won - found_before) / RANKINGS);
    }
    if (equal.rankings == 0)
        return true;
    printf("| %s | %s %.0f µs | %.0f | %.0f | %.0f | %.0f | %.1f | %.1f | %.1f%% | %.1f%% |\n",
           w->name, from_ns > 0 ? "from" : "under", (from_ns > 0 ? from_ns : to_ns) / 1000,
           equal.rankings, equal.with_winner, equal.with_difference, equal.undecided,
           equal.rounds / equal.rankings, equal.measurements / equal.rankings,
           100 * faster.first_won / faster.rankings, 100 * least_found);
    fflush(stdout);
    return 100 * equal.with_winner <= equal.rankings && (least_found >= 0.95 || !w->has_targets);
}

int main(int argc, char **argv)
{
    /* Below this, the noise is several times as large, and 3% is only a few ticks of the timer. */
    static const double SHORT_NS = 4000;
    if (!read_noise(argc > 1 ? argv[1] : NOISE_FILE))
        return 2;
    bool held = true;
    puts("| noise | kernels | rankings of equal variants | false winner | any false difference | "
         "undecided | rounds | measurements of each | 3% found | at worst |");
    for (const world *w = WORLDS; w < WORLDS + COUNT_OF(WORLDS); w++) {
        held &= try_kernels(w, SHORT_NS, INFINITY);
        held &= try_kernels(w, 0, SHORT_NS);
    }
    puts(held ? "ok" : "FAILED");
    return !held;
}
