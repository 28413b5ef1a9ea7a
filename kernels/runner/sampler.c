#include "runner/sampler.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/nvml.h"
#include "base/order.h"
#include "base/text.h"

#define WANTED_PRECISION 0.0025
#define MIN_SAMPLES 6     /* what a 95% interval takes, even past the time cap */
#define ENOUGH_SAMPLES 20 /* before a narrow interval is believed */
#define ENOUGH_SHORT_SAMPLES 100
#define ENOUGH_SAMPLED_NS 2e6
#define MAX_SAMPLES 5000
#define MAX_SPOILED_BATCHES 3
#define MAX_THROTTLE_RETAKES 5
#define FIRST_COOL_DOWN_US 10000
#define QUANTILE_STEPS 20

/* A GPU's power controller settles within a second of load, and its temperature in a few more. */
#define SUSTAINED_WARM_UP_NS 4e9
#define SUSTAINED_SAMPLING_NS 4e9
#define SUSTAINED_PRECISION 0.01
#define SUSTAINED_PARTS 6
#define T_FOR_SUSTAINED_PARTS 2.571 /* Student's t at 95%, with one degree of freedom fewer */

typedef struct {
    const timer *clock;
    bool sustained;
    double spans[MAX_SAMPLES];  /* in the order taken */
    double sorted[MAX_SAMPLES]; /* the same */
    double busy[MAX_SAMPLES];
    size_t count, untraced_count, retaken_count;
    int spoiled_batches, throttle_retakes;
    unsigned throttle_reasons; /* of the samples kept */
    bool unsteady;
    double spent_ns, cost_per_sample_ns;
} sampler;

typedef struct {
    double value, low, high;
} estimate;

static double mean_of(const double *values, size_t count)
{
    double sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += values[i];
    return sum / (double)count;
}

/* Under load the clock drifts, so neighbouring samples are not independent. The interval comes
 * from the means of a few consecutive parts, which nearly are. */
static estimate mean_span(const sampler *self)
{
    const double mean = mean_of(self->spans, self->count);
    double squares = 0;
    for (size_t part = 0; part < SUSTAINED_PARTS; part++) {
        const size_t first = self->count * part / SUSTAINED_PARTS,
                     end = self->count * (part + 1) / SUSTAINED_PARTS;
        squares += pow(mean_of(self->spans + first, end - first) - mean, 2);
    }
    const double error =
        T_FOR_SUSTAINED_PARTS * sqrt(squares / (SUSTAINED_PARTS * (SUSTAINED_PARTS - 1)));
    return (estimate){mean, fmax(mean - error, self->sorted[0]), mean + error};
}

static estimate median_span(const sampler *self)
{
    const order_interval interval = order_median_interval(self->sorted, self->count);
    return (estimate){order_quantile(self->sorted, self->count, 0.5), interval.low, interval.high};
}

static double uncertainty_ns(estimate span)
{
    return fmax(span.high - span.value, span.value - span.low);
}

static bool is_precise(const sampler *self, estimate span, double precision)
{
    /* Timestamps are rounded after conversion, so a tick can read a nanosecond long. */
    return uncertainty_ns(span) <= fmax(precision * span.value, self->clock->tick_ns() + 1);
}

/* Samples of a short kernel are cheap, and with only 20 its median can stray by two ticks. */
static double enough_samples(const sampler *self)
{
    if (self->count < ENOUGH_SAMPLES)
        return ENOUGH_SAMPLES;
    return floor(fmin(ENOUGH_SAMPLED_NS / median_span(self).value, ENOUGH_SHORT_SAMPLES));
}

static double wanted_samples(const sampler *self)
{
    if (self->sustained)
        return MAX_SAMPLES;
    const double lacking = enough_samples(self) - (double)self->count;
    if (lacking > 0)
        return lacking;
    const bool done = is_precise(self, median_span(self), WANTED_PRECISION) &&
                      !(self->clock->wants_more && self->clock->wants_more());
    return done ? 0 : (double)self->count / 2;
}

/* 0 once sampling is over. */
static size_t next_batch_size(const sampler *self, double time_cap_ns)
{
    const double count = (double)self->count;
    const double affordable = (time_cap_ns - self->spent_ns) / self->cost_per_sample_ns;
    const double room = fmin((double)self->clock->largest_batch, MAX_SAMPLES - count);
    return (size_t)fmax(fmax(0, MIN_SAMPLES - count),
                        fmin(fmin(wanted_samples(self), affordable), room));
}

/* Thermal and hardware throttling are waited out. NVML's power-cap bit is only recorded, since it
 * does not tell a capped clock from a free one. Under sustained load, all throttling is part of the
 * measurement. */
static bool accept_throttling(sampler *self, unsigned reasons)
{
    if (!(reasons & ~(unsigned)NVML_POWER_CAP))
        return true;
    if (self->sustained || self->throttle_retakes == MAX_THROTTLE_RETAKES) {
        self->unsteady = true;
        return true;
    }
    usleep(FIRST_COOL_DOWN_US << self->throttle_retakes++);
    return false;
}

static void keep_batch(sampler *self, const sample *batch, size_t count)
{
    for (size_t i = 0; i < count; i++, self->count++) {
        self->spans[self->count] = self->sorted[self->count] = batch[i].span_ns;
        self->busy[self->count] = batch[i].busy_ns;
        self->untraced_count += batch[i].untraced;
    }
    order_sort(self->sorted, self->count);
}

static bool take_batch(sampler *self, size_t count, bool keep, outcome *out)
{
    sample batch[TIMER_MAX_BATCH];
    batch_report report = {0};
    const int64_t start_ns = self->clock->now_ns();
    if (!self->clock->take(batch, count, &report, out))
        return false;
    const double took_ns = (double)(self->clock->now_ns() - start_ns + 1);
    self->cost_per_sample_ns = took_ns / (double)count;
    if (!keep)
        return true;

    const bool retake =
        (report.spoiled || report.incomplete) && self->spoiled_batches++ < MAX_SPOILED_BATCHES;
    if (report.spoiled && !retake) {
        out->retry = RETRY_SAME;
        return outcome_error(out, "timer", "%s", report.spoiled);
    }
    /* The impl may have switched tracing off, and the next case needs it on. */
    out->restart |= report.incomplete && !retake;
    if (retake || !accept_throttling(self, report.throttle_reasons)) {
        self->retaken_count += count;
        return true;
    }
    self->spent_ns += took_ns;
    self->throttle_reasons |= report.throttle_reasons;
    keep_batch(self, batch, count);
    if (self->clock->keep)
        self->clock->keep();
    return true;
}

/* The first sample pays for first uses, such as uploading the graph, and tells what one costs. */
static bool warm_up(sampler *self, outcome *out)
{
    const int64_t start_ns = self->clock->now_ns();
    bool ok = take_batch(self, 1, false, out);
    while (ok && self->sustained) {
        const double left_ns = SUSTAINED_WARM_UP_NS - (double)(self->clock->now_ns() - start_ns);
        if (left_ns <= 0)
            break;
        const double count = ceil(left_ns / self->cost_per_sample_ns);
        ok = take_batch(self, (size_t)fmin(count, (double)self->clock->largest_batch), false, out);
    }
    return ok;
}

static void report_throttling(const sampler *self, outcome *out)
{
    static const struct {
        unsigned bit;
        const char *name;
    } reasons[] = {
        {NVML_POWER_CAP, "power_cap"},
        {NVML_HARDWARE_SLOWDOWN, "hardware_slowdown"},
        {NVML_SOFTWARE_THERMAL, "software_thermal"},
        {NVML_HARDWARE_THERMAL, "hardware_thermal"},
        {NVML_POWER_BRAKE, "power_brake"},
    };
    for (size_t i = 0; i < COUNT_OF(reasons); i++)
        if (self->throttle_reasons & reasons[i].bit)
            json_append_string(
                json_array_at(json_object_at(out->result, "conditions"), "throttle_reasons"),
                reasons[i].name);
    if (self->retaken_count > 0)
        json_set_integer(json_object_at(out->result, "conditions"), "retaken_samples",
                         (int64_t)self->retaken_count);
    if (self->unsteady)
        outcome_flag(out, "throttled", "the GPU was slowed by its temperature or its hardware");
}

static void report_figure(sampler *self, estimate span, outcome *out)
{
    json_set_number(out->result, "median_ns", span.value);
    json_set_number(out->result, "ci_low_ns", span.low);
    json_set_number(out->result, "ci_high_ns", span.high);
    json_set_integer(out->result, "samples", (int64_t)self->count);
    json_set_number(out->result, "busy_ns",
                    self->sustained ? mean_of(self->busy, self->count)
                                    : order_median(self->busy, self->count));
    cJSON *quantiles = json_set(out->result, "quantiles_ns", cJSON_CreateArray());
    for (int step = 0; step <= QUANTILE_STEPS; step++) {
        const double value =
            order_quantile(self->sorted, self->count, step / (double)QUANTILE_STEPS);
        json_append(quantiles, cJSON_CreateNumber(round(2 * value) / 2));
    }
}

static void report_samples(sampler *self, outcome *out)
{
    const estimate span = self->sustained ? mean_span(self) : median_span(self);
    report_figure(self, span, out);
    json_set_number(out->result, "tick_ns", self->clock->tick_ns());
    const double precision = self->sustained ? SUSTAINED_PRECISION : WANTED_PRECISION;
    if (!is_precise(self, span, precision))
        outcome_flag(out, "unconverged",
                     "after %zu samples the %s is known to %.2f%%, not the wanted %.2f%%",
                     self->count, self->sustained ? "mean" : "median",
                     100 * uncertainty_ns(span) / span.value, 100 * precision);
    /* Fewer untraced samples than a quarter are put down to stalls of the machine, and hardly
     * change the time. */
    if (4 * self->untraced_count >= self->count)
        outcome_flag(out, "untraced_work",
                     "CUPTI's records do not account for %zu of %zu samples, which were timed "
                     "between the timer's start and end markers instead",
                     self->untraced_count, self->count);
}

bool sampler_run(const timer *clock, const settings *how, outcome *out)
{
    sampler *self = alloc_zeroed(1, sizeof *self);
    self->clock = clock;
    self->sustained = how->sustained && clock->has_pace;
    const double time_cap_ns =
        fmax(how->sample_time_ns, self->sustained ? SUSTAINED_SAMPLING_NS : 0);
    bool ok = warm_up(self, out);
    for (size_t count; ok && (count = next_batch_size(self, time_cap_ns)) > 0;)
        ok = take_batch(self, count, true, out);
    if (ok) {
        report_samples(self, out);
        clock->report(out);
        report_throttling(self, out);
    }
    free(self);
    return ok;
}

void sampler_replace(const sample *samples, size_t count, outcome *out)
{
    sampler *self = alloc_zeroed(1, sizeof *self);
    keep_batch(self, samples, count);
    report_figure(self, median_span(self), out);
    free(self);
}
