#include "runner/sampler.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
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

typedef struct {
    const timer *clock;
    double spans[MAX_SAMPLES], busy[MAX_SAMPLES]; /* each kept sorted, so they do not pair up */
    size_t count, retaken_count;
    int spoiled_batches, throttle_retakes;
    unsigned throttle_reasons; /* of the samples kept */
    bool unsteady;
    double spent_ns, cost_per_sample_ns;
} sampler;

static double median_span(const sampler *self)
{
    return order_quantile(self->spans, self->count, 0.5);
}

static double uncertainty_ns(const sampler *self)
{
    const order_interval interval = order_median_interval(self->spans, self->count);
    return fmax(interval.high - median_span(self), median_span(self) - interval.low);
}

static bool is_precise(const sampler *self)
{
    /* Timestamps are rounded after conversion, so a tick can read a nanosecond long. */
    const double tick_ns = self->clock->tick_ns() + 1;
    return uncertainty_ns(self) <= fmax(WANTED_PRECISION * median_span(self), tick_ns);
}

/* Samples of a short kernel are cheap, and with only 20 its median can stray by two ticks. */
static double enough_samples(const sampler *self)
{
    if (self->count < ENOUGH_SAMPLES)
        return ENOUGH_SAMPLES;
    return floor(fmin(ENOUGH_SAMPLED_NS / median_span(self), ENOUGH_SHORT_SAMPLES));
}

/* 0 once sampling is over. */
static size_t next_batch_size(const sampler *self, double time_cap_ns)
{
    const double count = (double)self->count, lacking = enough_samples(self) - count;
    if (lacking <= 0 && is_precise(self))
        return 0;
    const double wanted = lacking > 0 ? lacking : count / 2;
    const double affordable = (time_cap_ns - self->spent_ns) / self->cost_per_sample_ns;
    const double room = fmin((double)self->clock->largest_batch, MAX_SAMPLES - count);
    return (size_t)fmax(fmax(0, MIN_SAMPLES - count), fmin(fmin(wanted, affordable), room));
}

static void forget_samples(sampler *self)
{
    self->retaken_count += self->count;
    self->count = 0;
    self->spent_ns = 0;
    self->throttle_reasons = 0;
    self->clock->keep(false);
}

/* A steady power cap is the speed that the kernel really has. Any other throttling is waited out,
 * and where the cap comes or goes the earlier samples belong to another clock. */
static bool accept_throttling(sampler *self, unsigned reasons)
{
    const bool slowed = reasons & ~(unsigned)NVML_POWER_CAP;
    const bool changed = self->count > 0 && (reasons ^ self->throttle_reasons) & NVML_POWER_CAP;
    if (!slowed && !changed)
        return true;
    if (self->throttle_retakes == MAX_THROTTLE_RETAKES) {
        self->unsteady = true;
        return true;
    }
    if (slowed)
        usleep(FIRST_COOL_DOWN_US << self->throttle_retakes);
    else
        forget_samples(self);
    self->throttle_retakes++;
    return false;
}

static void keep_batch(sampler *self, const sample *batch, size_t count)
{
    for (size_t i = 0; i < count; i++, self->count++) {
        self->spans[self->count] = batch[i].span_ns;
        self->busy[self->count] = batch[i].busy_ns;
    }
    order_sort(self->spans, self->count);
    self->clock->keep(true);
}

static bool take_batch(sampler *self, size_t count, bool keep, outcome *out)
{
    sample batch[TIMER_MAX_BATCH];
    batch_report report = {0};
    const int64_t start_ns = clock_monotonic_ns();
    if (!self->clock->take(batch, count, &report, out))
        return false;
    const double took_ns = (double)(clock_monotonic_ns() - start_ns + 1);
    self->cost_per_sample_ns = took_ns / (double)count;
    if (!keep)
        return true;

    if (report.spoiled && ++self->spoiled_batches > MAX_SPOILED_BATCHES) {
        out->retry = RETRY_SAME;
        return outcome_error(out, "timer", "%s", report.spoiled);
    }
    if (report.spoiled || !accept_throttling(self, report.throttle_reasons)) {
        self->retaken_count += count;
        return true;
    }
    self->spent_ns += took_ns;
    self->throttle_reasons |= report.throttle_reasons;
    keep_batch(self, batch, count);
    return true;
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
        outcome_flag(out, "throttled", "the GPU was still throttled after %d more tries",
                     MAX_THROTTLE_RETAKES);
}

static void report_samples(sampler *self, outcome *out)
{
    const order_interval interval = order_median_interval(self->spans, self->count);
    json_set_number(out->result, "median_ns", median_span(self));
    json_set_number(out->result, "ci_low_ns", interval.low);
    json_set_number(out->result, "ci_high_ns", interval.high);
    json_set_integer(out->result, "samples", (int64_t)self->count);
    json_set_number(out->result, "tick_ns", self->clock->tick_ns());
    json_set_number(out->result, "busy_ns", order_median(self->busy, self->count));
    cJSON *quantiles = json_array_at(out->result, "quantiles_ns");
    for (int step = 0; step <= QUANTILE_STEPS; step++) {
        const double value =
            order_quantile(self->spans, self->count, step / (double)QUANTILE_STEPS);
        json_append(quantiles, cJSON_CreateNumber(round(2 * value) / 2));
    }
    if (!is_precise(self))
        outcome_flag(out, "unconverged",
                     "after %zu samples the median is known to %.2f%%, not the wanted %.2f%%",
                     self->count, 100 * uncertainty_ns(self) / median_span(self),
                     100 * WANTED_PRECISION);
}

bool sampler_run(const timer *clock, double time_cap_ns, outcome *out)
{
    sampler *self = alloc_zeroed(1, sizeof *self);
    self->clock = clock;
    /* The first sample pays for first uses, such as uploading the graph, and tells what one costs.
     */
    bool ok = take_batch(self, 1, false, out);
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
