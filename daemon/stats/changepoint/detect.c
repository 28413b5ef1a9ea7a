/* Turns the best explanation of a series into the changes that are worth reporting. */
#include "stats/changepoint/detect.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "stats/changepoint/model.h"

/* The noise of a level with fewer points than this also draws on the levels before it. */
enum { ENOUGH_FOR_NOISE = 12 };

/* Enough points make any shift significant, but one well inside the noise can be neither dated nor
 * reproduced. With bimodal noise, it still counts if it is clear in the narrower mode. */
static const double MIN_STRENGTH = 0.6, PLAIN_SIGMAS = 2;
/* Values on a grid coarser than this share of the level are not timer ticks, so one step of that
 * grid may matter. */
static const double COARSEST_SEEN_TICK = 0.04;
static const double MAX_STRENGTH = 1000;

typedef struct {
    history h;
    explanation fit;
    detect_options options;
    double upper_share; /* of the points, where there are two modes */
    /* Until the end, in the history's indices and unit. */
    detect_change *changes;
    size_t count, capacity;
} analysis;

/* A line may overshoot at its ends, but no level lies outside what was measured. */
static double value_of(const analysis *a, double y)
{
    return fmin(fmax(a->h.logarithmic ? exp(y) : y, a->h.lowest), a->h.highest);
}

static bool is_outlier(const analysis *a, const piece *p, size_t t)
{
    const noise_model *noise = &a->fit.noise;
    const double error = noise_error(noise, t, a->h.y[t] - piece_at(p, t));
    return noise_belief(noise, error, noise_deviation(noise, t)) < 0.5;
}

/* A plain mean where that will do, so that equal values give exactly themselves. */
static double level_at(const analysis *a, const piece *p, size_t t)
{
    double first = 0, sum = 0, points = 0;
    for (size_t i = p->from; !p->sloping && a->fit.noise.gap == 0 && i < p->to; i++) {
        if (is_outlier(a, p, i))
            continue;
        first = points++ ? first : a->h.value[i];
        sum += a->h.value[i] - first;
    }
    return points ? first + sum / points
                  : value_of(a, piece_at(p, t) + a->upper_share * a->fit.noise.gap);
}

/* The deviation of one point from its level, on the scale of y. */
static double deviation_at(const analysis *a, size_t t)
{
    const noise_model *noise = &a->fit.noise;
    const double upper = a->upper_share, lower = 1 - upper;
    const double within = noise_deviation(noise, t) * sqrt(lower + upper * pow(noise->width[1], 2));
    return hypot(within, noise->gap * sqrt(lower * upper));
}

/* The minimum change from this level, at this point. */
static double min_change_at(const analysis *a, double before, size_t t)
{
    /* Levels on a grid seen in the data are two ticks apart where they round to that. */
    const bool fine_grid = a->h.seen_tick <= COARSEST_SEEN_TICK * fabs(before);
    const double ticks =
        fmax(2 * a->options.tick / fabs(a->h.unit), fine_grid ? 1.5 * a->h.seen_tick : 0);
    const noise_model *noise = &a->fit.noise;
    const double sharper_mode = noise_deviation(noise, t) * fmin(noise->width[1], 1);
    const double buried = fmin(MIN_STRENGTH * deviation_at(a, t), PLAIN_SIGMAS * sharper_mode);
    const double of_noise = buried * (a->h.logarithmic ? before : 1);
    return fmax(fmax(a->options.min_change * fabs(before), ticks) * (1 - 1e-9), of_noise);
}

static bool report(analysis *a, detect_kind kind, size_t index, size_t end, double before,
                   double after)
{
    if (fabs(after - before) < min_change_at(a, before, index))
        return false;
    const double size = a->h.logarithmic ? log(after) - log(before) : after - before;
    const double strength = fmin(fabs(size) / deviation_at(a, index), MAX_STRENGTH);
    a->changes = alloc_grow(a->changes, a->count, &a->capacity, sizeof *a->changes);
    a->changes[a->count++] = (detect_change){kind, index, end, before, after, strength};
    return true;
}

/* The start of a slope is uncertain. A drift is dated from where it has clearly left the old level.
 */
static size_t departure(const analysis *a, const piece *p)
{
    const double before = level_at(a, p, p->from);
    const double least = min_change_at(a, before, p->from) / (a->h.logarithmic ? before : 1);
    const double points = fmax(least, deviation_at(a, p->from)) / fabs(p->slope);
    return p->from + (size_t)fmax(1, fmin(ceil(points), (double)(p->to - p->from) / 2));
}

/* A slope that carries on from a drift, the same way, is more of that drift. */
static bool report_slope(analysis *a, const piece *p)
{
    const double before = level_at(a, p, p->from), after = level_at(a, p, p->to - 1);
    detect_change *last = a->count ? &a->changes[a->count - 1] : NULL;
    if (last && last->kind == DETECT_DRIFT && last->end + 1 == p->from &&
        (last->after > last->before) == (after > before)) {
        const detect_change so_far = a->changes[--a->count];
        if (!report(a, DETECT_DRIFT, so_far.index, p->to - 1, so_far.before, after))
            a->count++;
        return true;
    }
    return report(a, DETECT_DRIFT, departure(a, p), p->to - 1, before, after);
}

/* Changes that are each too small to report are a drift once they add up to twice the minimum
 * change. */
static void find_changes(analysis *a)
{
    const piece_list *line = &a->fit.line;
    double level = level_at(a, line->pieces, 0), settled = level;
    size_t creeping_from = 0;
    for (const piece *p = line->pieces; p < line->pieces + line->count; p++) {
        const double before = level;
        bool reported = false;
        level = level_at(a, p, p->to - 1);
        if (p->sloping)
            reported = report_slope(a, p);
        else if (p->jumps)
            reported = report(a, DETECT_STEP, p->from, p->from, before, level);

        const double moved = fabs(level - settled), least = min_change_at(a, settled, p->from);
        if (moved < least / 2)
            creeping_from = 0;
        else if (!creeping_from)
            creeping_from = p->sloping ? departure(a, p) : p->from;
        if (!reported && (p->jumps || p->sloping) && creeping_from && moved >= 2 * least) {
            const size_t end = p->sloping ? p->to - 1 : p->from;
            reported = report(a, DETECT_DRIFT, creeping_from, end, settled, level);
        }
        if (reported) {
            settled = level;
            creeping_from = 0;
        }
    }
}

static analysis analyse(const double *values, size_t count, detect_options options)
{
    analysis a = {.h = history_new(values, count, options.min_change, options.tick),
                  .options = options};
    if (a.h.count == 0)
        return a;
    a.fit = explain(&a.h);
    const noise_model *noise = &a.fit.noise;
    a.upper_share = noise->gap > 0 ? noise->leave[0] / (noise->leave[0] + noise->leave[1]) : 0;
    find_changes(&a);
    return a;
}

static void analysis_free(analysis *a)
{
    history_free(&a->h);
    explanation_free(&a->fit);
    free(a->changes);
}

detect_change *detect_changes(const double *values, size_t count, detect_options options,
                              size_t *found)
{
    analysis a = analyse(values, count, options);
    detect_change *changes = alloc_zeroed(a.count + 1, sizeof *changes);
    for (size_t i = 0; i < a.count; i++) {
        changes[i] = a.changes[i];
        changes[i].index = a.h.index[changes[i].index];
        changes[i].end = a.h.index[changes[i].end];
        changes[i].before *= a.h.unit;
        changes[i].after *= a.h.unit;
    }
    *found = a.count;
    analysis_free(&a);
    return changes;
}

/* Goes back from the newest point for as long as the noise is of the size that it is now. */
static void measure_noise(const analysis *a, size_t first, double level, detect_level *current)
{
    const double *sigma = a->fit.noise.sigma;
    const piece *last = &a->fit.line.pieces[a->fit.line.count - 1], *p = last;
    double squares = 0, levels = 1, mean = level;
    for (size_t t = a->h.count; t-- > 0;) {
        const bool noise_changed = t + 1 < a->h.count && fabs(log(sigma[t] / sigma[t + 1])) > 0.3;
        if (current->points >= ENOUGH_FOR_NOISE && (t < first || noise_changed))
            break;
        const bool new_piece = t < p->from;
        p -= new_piece;
        if (p->sloping || (new_piece && t < first))
            mean = level_at(a, p, t);
        levels += new_piece && t < first;
        if (is_outlier(a, p, t) && a->h.count >= 2 * MIN_LEVEL_LENGTH)
            continue;
        const double error = a->h.value[t] - mean;
        squares += pow(a->h.logarithmic ? error / mean * level : error, 2);
        current->points++;
    }
    current->noise = sqrt(squares / fmax((double)current->points - levels, 1)) * fabs(a->h.unit);
}

detect_level detect_current_level(const double *values, size_t count, detect_options options)
{
    analysis a = analyse(values, count, options);
    detect_level current = {.level = NAN};
    if (a.h.count > 0) {
        const size_t first = a.count ? a.changes[a.count - 1].end : 0;
        const double level = level_at(&a, &a.fit.line.pieces[a.fit.line.count - 1], a.h.count - 1);
        current = (detect_level){.first = a.h.index[first], .level = level * a.h.unit};
        measure_noise(&a, first, level, &current);
    }
    analysis_free(&a);
    return current;
}
