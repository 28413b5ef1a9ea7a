/* Model selection over the kinds of noise. For each kind, the piecewise line and the noise are
 * fitted alternately, along with the rate and size of changes. So a series that changes often needs
 * less evidence for another change than one that has never changed. */
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "stats/changepoint/model.h"

enum { MAX_ROUNDS = 6 };

/* The prior on changes: as if this many, of this size, had been seen among this many points. */
static const double PRIOR_CHANGES = 0.15, PRIOR_POINTS = 15, PRIOR_JUMP_SIGMAS = 6;
/* The first round accepts changes readily, since one that it misses is then fitted as noise. */
static const double FIRST_CHANGE_COST = 3;
/* The search uses the same wide prior for every jump's size, although many jumps show what size to
 * expect. This credit corrects for that, and half of it applies at this many changes. */
static const double KNOWN_SIZE_CREDIT = 2.3, HALF_KNOWN_CHANGES = 8;
/* With few points the noise estimate is uncertain, and fitting a change to them biases it low. */
static const double FEW_POINTS = 40;
/* A change is kept only at odds well over even, since real noise fits no model exactly. */
static const double CAUTION = 1.5;

static size_t change_count(const piece_list *line)
{
    return line->count - 1 + line->pieces[0].sloping;
}

/* The cost of a change after so many others, at a rate that is not known (gamma-Poisson). */
static double change_cost(const history *h, size_t others)
{
    const double points = (double)h->count, seen = (double)others;
    return log((points + PRIOR_POINTS) / (seen + PRIOR_CHANGES)) + FEW_POINTS / points -
           KNOWN_SIZE_CREDIT * seen / (seen + HALF_KNOWN_CHANGES);
}

static change_prior prior_from(const history *h, const explanation *e)
{
    double jumps = 1, log_sizes = log(PRIOR_JUMP_SIGMAS);
    for (size_t i = 1; i < e->line.count; i++) {
        const piece *p = &e->line.pieces[i];
        if (p->jumps) {
            const double size = fabs(p->start - piece_at(p - 1, p->from));
            log_sizes += log(fmax(size / e->noise.sigma[p->from], 2));
            jumps++;
        }
    }
    const size_t changes = change_count(&e->line);
    return (change_prior){change_cost(h, changes ? changes - 1 : 0) + CAUTION,
                          exp(log_sizes / jumps)};
}

static double total_cost(const history *h, noise_kind kind, const explanation *e)
{
    double cost = e->line.cost + noise_cost(kind, &e->noise);
    for (size_t i = 0; i < change_count(&e->line); i++)
        cost += change_cost(h, i);
    return cost;
}

static void *copy_of(const void *items, size_t count, size_t size)
{
    return memcpy(alloc_zeroed(count, size), items, count * size);
}

static void keep_if_cheaper(const history *h, const explanation *e, explanation *best)
{
    if (best->line.pieces && !(e->cost < best->cost))
        return;
    explanation_free(best);
    *best = *e;
    best->line.pieces = copy_of(e->line.pieces, e->line.count, sizeof(piece));
    best->noise.sigma = copy_of(e->noise.sigma, h->count, sizeof(double));
}

/* The first round only finds a line to fit the noise to, and does not compete. */
static void try_kind(const history *h, noise_kind kind, change_prior prior, explanation *best)
{
    explanation e = {.cost = INFINITY};
    bool fits = noise_guess(h, kind, &e.noise);
    for (int round = 0; fits; round++) {
        const size_t pieces_before = e.line.count;
        const double cost_before = e.cost;
        free(e.line.pieces);
        e.line = search_pieces(h, &e.noise, prior);
        settle_jumps(h, &e.noise, &e.line);
        e.cost = total_cost(h, kind, &e);
        if (round > 0)
            keep_if_cheaper(h, &e, best);
        const bool settled = e.line.count == pieces_before && e.cost > cost_before - 2;
        if (settled || round + 1 == MAX_ROUNDS)
            break;
        fits = noise_refit(h, &e.line, kind, &e.noise);
        prior = prior_from(h, &e);
    }
    explanation_free(&e);
}

explanation explain(const history *h)
{
    const change_prior generous = {FIRST_CHANGE_COST, PRIOR_JUMP_SIGMAS};
    const change_prior sceptical = {change_cost(h, 0), PRIOR_JUMP_SIGMAS};
    explanation best = {0};
    try_kind(h, NOISE_INDEPENDENT, generous, &best);
    try_kind(h, NOISE_TWO_MODES, sceptical, &best);
    if (change_count(&best.line) > 0)
        try_kind(h, NOISE_WITH_MEMORY, sceptical, &best);
    return best;
}

void explanation_free(explanation *e)
{
    free(e->line.pieces);
    free(e->noise.sigma);
}
