/* Optimal partitioning (Jackson et al. 2005) in one pass. Each track is a guess at where the piece
 * in progress began, with a Kalman filter for its line, so that a piece's cost has its level and
 * slope integrated out. Among tracks of similar age only the cheapest is kept, so their number
 * grows as the logarithm of the piece's length, however few changes there are. */
#include <stdint.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "stats/changepoint/model.h"

enum { MAX_LEADING_POINTS = 7 }; /* that may be outliers, or of the wider mode */
#define NO_PARENT SIZE_MAX

/* A track that costs this much more than starting a new piece will not catch up. */
static const double HOPELESS = 8;
static const double USUAL_SLOPE_SIGMAS = 0.3;
/* Code changes in steps far more often than it drifts. */
static const double SLOPE_COST = 2;

typedef struct {
    size_t from, parent;
    size_t pieces, agreeing;
    double cost;
    double start, slope;
    double start_variance, covariance, slope_variance;
    /* The noise that the next point inherits is past_y - start * past_start - slope * past_slope,
     * give or take a variance of `doubt` times sigma squared. */
    double past_y, past_start, past_slope, doubt;
    bool sloping, jumps, upper;
} track;

typedef struct {
    track *items;
    size_t count, capacity;
} track_list;

typedef struct {
    piece line;
    size_t parent;
} ended_piece;

typedef struct {
    const history *h;
    const noise_model *noise;
    change_prior prior;
    double ordinary_cost, width_cost, move_cost[2][2];
    track_list flat, sloping;
    ended_piece *ended;
    size_t ended_count, ended_capacity;
} search;

static double line_at(const track *k, double age)
{
    return k->start + k->slope * age;
}

static double line_variance(const track *k, double age)
{
    return k->start_variance + age * (2 * k->covariance + age * k->slope_variance);
}

/* Chooses the likelier mode for an error measured from the lower, and pays for the choice.
 * Returns the variance that the mode's width adds. */
static double choose_mode(const search *s, track *k, double error, double variance, double sigma)
{
    const noise_model *noise = s->noise;
    const double *move = s->move_cost[k->upper], from_upper = error - noise->gap;
    const double added = sigma * sigma * (noise->width[1] * noise->width[1] - 1);
    const double dearer = from_upper * from_upper / (variance + added) - error * error / variance;
    k->upper = dearer / 2 + s->width_cost < move[0] - move[1];
    k->cost += move[k->upper];
    return k->upper ? added : 0;
}

/* Carries a point's noise over to the next point, unless it is an outlier. `y` is the point less
 * its mode. */
static void remember(const noise_model *noise, track *k, double y, double age, bool ordinary)
{
    const double uptake = ordinary ? noise->uptake : 0, kept = noise->memory - uptake;
    k->past_y = kept * k->past_y + uptake * y;
    k->past_start = kept * k->past_start + uptake;
    k->past_slope = kept * k->past_slope + uptake * age;
    k->doubt = kept * kept * k->doubt + (ordinary ? 0 : noise->uptake * noise->uptake);
    k->agreeing += ordinary;
}

static void observe(const search *s, track *k, size_t t)
{
    const noise_model *noise = s->noise;
    const double sigma = noise->sigma[t], age = (double)(t - k->from);
    const double by_start = 1 - k->past_start, by_slope = age - k->past_slope;
    const double start_gain = k->start_variance * by_start + k->covariance * by_slope;
    const double slope_gain = k->covariance * by_start + k->slope_variance * by_slope;
    double variance =
        sigma * sigma * (1 + k->doubt) + start_gain * by_start + slope_gain * by_slope;

    double y = s->h->y[t];
    double error = y - k->past_y - k->start * by_start - k->slope * by_slope;
    if (noise->gap > 0) {
        variance += choose_mode(s, k, error, variance, sigma);
        y -= k->upper ? noise->gap : 0;
        error -= k->upper ? noise->gap : 0;
    }

    const double precision = 1 / variance, half_square = error * error * precision / 2;
    double belief = 1;
    if (half_square < 2) {
        k->cost += s->ordinary_cost + half_square + log(variance) / 2;
    } else {
        const double ordinary =
            half_square < 50 ? exp(-half_square - s->ordinary_cost) * sqrt(precision) : 0;
        const double stray = noise->outlier_rate * wide_density(error, noise->outlier_size * sigma);
        k->cost -= log(ordinary + stray);
        belief = ordinary / (ordinary + stray);
    }

    const double weight = belief * precision;
    k->start += weight * start_gain * error;
    k->slope += weight * slope_gain * error;
    k->start_variance -= weight * start_gain * start_gain;
    k->covariance -= weight * start_gain * slope_gain;
    k->slope_variance -= weight * slope_gain * slope_gain;
    remember(noise, k, y, age, belief > 0.5);
}

static void add_track(search *s, track k)
{
    track_list *list = k.sloping ? &s->sloping : &s->flat;
    list->items = alloc_grow(list->items, list->count, &list->capacity, sizeof k);
    list->items[list->count++] = k;
}

/* The cheapest track that is long enough to end, or NULL. */
static const track *cheapest_whole(const track_list *list)
{
    const track *best = NULL;
    for (const track *k = list->items; k && k < list->items + list->count; k++) {
        if (k->agreeing >= (k->sloping ? MIN_SLOPE_LENGTH : MIN_LEVEL_LENGTH) &&
            (!best || k->cost < best->cost))
            best = k;
    }
    return best;
}

static const track *cheaper(const track *a, const track *b)
{
    return !a || (b && b->cost < a->cost) ? b : a;
}

static size_t end_piece(search *s, const track *k, size_t t)
{
    const size_t from = k->parent == NO_PARENT ? 0 : k->from;
    const double start = line_at(k, -(double)(k->from - from));
    s->ended = alloc_grow(s->ended, s->ended_count, &s->ended_capacity, sizeof *s->ended);
    s->ended[s->ended_count] =
        (ended_piece){{from, t, start, k->slope, k->sloping, k->jumps}, k->parent};
    return s->ended_count++;
}

/* A flat track from point `t` that joins the end of `old`. It has not yet seen that point. */
static track continuation(search *s, const track *old, size_t t)
{
    const double age = (double)(t - old->from);
    return (track){
        .from = t,
        .parent = end_piece(s, old, t),
        .pieces = old->pieces + 1,
        .cost = old->cost + s->prior.cost,
        .start = line_at(old, age),
        .start_variance = line_variance(old, age),
        .past_y = old->past_y - old->start * old->past_start - old->slope * old->past_slope,
        .doubt = old->doubt,
        .upper = old->upper,
    };
}

/* Slopes have a heavy-tailed prior: one as wide as the points ahead need, paid for by its width. */
static track tilted(const search *s, track k)
{
    const size_t t = k.from, left = s->h->count - 1 - t;
    const size_t ahead = left < MIN_SLOPE_LENGTH ? left : MIN_SLOPE_LENGTH;
    const double usual = USUAL_SLOPE_SIGMAS * s->noise->sigma[t];
    const double seen = ahead ? fabs(s->h->y[t + ahead] - s->h->y[t]) / (double)ahead : 0;
    const double width = fmax(usual, seen);
    k.sloping = true;
    k.slope_variance = width * width;
    k.cost += SLOPE_COST + log(width / usual);
    return k;
}

/* Makes point `t` the first of a level that is independent of the one before. */
static void take_first_point(const search *s, track *k, size_t t, bool upper)
{
    const double y = s->h->y[t] - (upper ? s->noise->gap : 0);
    const double sigma = s->noise->sigma[t] * s->noise->width[upper];
    k->cost += s->move_cost[k->upper][upper];
    k->upper = upper;
    k->start = y - k->past_y;
    k->start_variance = sigma * sigma * (1 + k->doubt);
    remember(s->noise, k, y, 0, true);
}

static void add_first_tracks(search *s, size_t t)
{
    const noise_model *noise = s->noise;
    for (int upper = 0; upper <= (noise->gap > 0); upper++) {
        track k = {.from = t, .parent = NO_PARENT, .doubt = noise_inherited_variance(noise)};
        take_first_point(s, &k, t, upper);
        for (size_t i = 0; i < t; i++) {
            const double residual = s->h->y[i] - k.start,
                         size = noise->outlier_size * noise->sigma[i];
            k.cost += noise->gap > 0 ? noise_point_cost(noise, i, residual)
                                     : -log(noise->outlier_rate * wide_density(residual, size));
        }
        add_track(s, k);
        k.pieces = 1;
        k.cost += s->prior.cost;
        add_track(s, tilted(s, k));
    }
}

static void add_jumps(search *s, const track *joined, size_t t)
{
    const double sigma = s->noise->sigma[t];
    for (int upper = 0; upper <= (s->noise->gap > 0); upper++) {
        track k = *joined;
        take_first_point(s, &k, t, upper);
        k.jumps = true;
        k.cost -= log(wide_density(k.start - joined->start, s->prior.size * sigma));
        add_track(s, k);
    }
}

static bool of_one_age(const track *older, const track *newer, size_t t)
{
    const size_t age = t - newer->from;
    if (age < 4)
        return false;
    /* Two groups to each doubling of age, and one once a piece is long. */
    const int shift = 62 - __builtin_clzll(age) + (age >= 128);
    return older->from >> shift == newer->from >> shift;
}

/* The kept track that `k` competes with, or NULL. Two that take the same points for different
 * modes are no rivals: only a visit to the other mode can decide between them. */
static track *rival_of(const search *s, track *kept, size_t count, const track *k, size_t t)
{
    for (size_t i = count; i-- > 0 && of_one_age(&kept[i], k, t);) {
        if (s->noise->gap == 0 || kept[i].upper == k->upper)
            return &kept[i];
    }
    return NULL;
}

/* Drops the tracks that are not worth keeping, and shows point `t` to the others. */
static void advance(const search *s, track_list *list, double limit, size_t t)
{
    size_t kept = 0;
    for (size_t i = 0; i < list->count; i++) {
        const track *k = &list->items[i];
        if (k->cost > limit)
            continue;
        track *rival = rival_of(s, list->items, kept, k, t);
        track *place = rival ? rival : &list->items[kept++];
        if (place != k && (!rival || k->cost < rival->cost))
            *place = *k;
    }
    list->count = kept;
    for (size_t i = 0; i < kept; i++)
        observe(s, &list->items[i], t);
}

static void take_point(search *s, size_t t)
{
    const track *flat = cheapest_whole(&s->flat), *sloping = cheapest_whole(&s->sloping);
    const track *best = cheaper(flat, sloping);
    const track joined = best ? continuation(s, best, t) : (track){0};
    const double limit = best ? joined.cost + HOPELESS : INFINITY;
    const bool any = best != NULL; /* adding a track moves the others */

    if (sloping)
        add_track(s, sloping == best ? joined : continuation(s, sloping, t));
    if (any)
        add_track(s, tilted(s, joined));
    advance(s, &s->flat, limit, t);
    advance(s, &s->sloping, limit, t);
    if (any)
        add_jumps(s, &joined, t);
    if (t <= MAX_LEADING_POINTS || s->flat.count == 0)
        add_first_tracks(s, t);
}

static piece_list trace_back(search *s)
{
    const track *best = cheaper(cheapest_whole(&s->flat), cheapest_whole(&s->sloping));
    if (!best)
        best = &s->flat.items[0];
    piece_list line = {.cost = best->cost - (double)best->pieces * s->prior.cost};
    const size_t last = end_piece(s, best, s->h->count);
    for (size_t i = last; i != NO_PARENT; i = s->ended[i].parent)
        line.count++;
    line.pieces = alloc_zeroed(line.count, sizeof *line.pieces);
    for (size_t i = last, place = line.count; i != NO_PARENT; i = s->ended[i].parent)
        line.pieces[--place] = s->ended[i].line;
    return line;
}

piece_list search_pieces(const history *h, const noise_model *noise, change_prior prior)
{
    search s = {.h = h, .noise = noise, .prior = prior};
    s.ordinary_cost = -log1p(-noise->outlier_rate);
    s.width_cost = log(noise->width[1]);
    for (int mode = 0; noise->gap > 0 && mode < 2; mode++) {
        s.move_cost[mode][mode] = -log1p(-noise->leave[mode]);
        s.move_cost[mode][!mode] = -log(noise->leave[mode]);
    }
    for (size_t t = 0; t < h->count; t++)
        take_point(&s, t);
    const piece_list line = trace_back(&s);
    free(s.flat.items);
    free(s.sloping.items);
    free(s.ended);
    return line;
}
