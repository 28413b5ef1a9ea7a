#include "runner/audit.h"

#include <unistd.h>

#include "base/clock.h"
#include "base/order.h"
#include "base/text.h"
#include "runner/sampler.h"

#define MAX_ROUNDS 12
#define MIN_ROUNDS 3 /* even where each takes so long that the case could run out of time */
#define ROUNDS_TIME_NS 5e9

/* A first launch confirms the measured time if it is at most a margin slower. First launches
 * replace that time only if their median is at least MIN_REPLACING_SHARE slower. */
#define GPU_MARGIN 0.03
#define HOST_MARGIN 1.0
#define SLACK_TICKS 4
#define MIN_REPLACING_SHARE 0.05

/* Generating inputs leaves the caches in a different state than a sample finds, which delays the
 * next launch. Control launches on the samples' own input measure that delay. It is capped, since
 * the impl could fake it. */
#define CONTROLS 3
#define MAX_CONTROLLED_NS 10e6
#define GPU_DELAY_NS 1.5e3
#define CPU_DELAY_NS 10e3
#define PYTHON_DELAY_NS 50e3
#define UNFLUSHED_DELAY_SHARE 0.4

/* A burst of load can slow all the rounds. So before they replace the time, this many more must
 * each follow a control launch that shows no such load. */
#define QUIET_ROUNDS 6
#define MAX_EXPLAINED_SHARE 0.1
#define MAX_QUIET_TRIES 100
#define BURST_PAUSE_US 30000

#define WHOLE_SAMPLES 3

/* A CPU's branch predictor learns an input too, but does not gain this much from two launches. */
#define MEMOIZED_RATIO 3
#define MEMOIZED_SHARE 0.75

typedef struct {
    sample first;
    double later_ns; /* on the same input; NaN where that was not needed */
    double costs_ns[UNTIMED_STEPS];
} fresh_round;

typedef struct {
    steps *impl;
    checker *checks;
    untimed_facts facts;
    double margin, slack_ns;
    double cpu_gaps_ns; /* in the time of a call whose stream cannot be blocked; they vary widely */
    double expected_ns; /* of a launch right after input generation, if the measured time is true */
    double work_ns, work_delay_ns; /* the samples' work, and how much generating inputs may add */
    double allowed_ns[UNTIMED_STEPS];
    fresh_round rounds[MAX_ROUNDS]; /* the latest */
    int count;                      /* of those */
    uint64_t taken_count;
} audit;

/* Each kind of test gets inputs that no other launch has had. */
enum { TEST_FIRST_LAUNCH, TEST_WHOLE_SPAN, TEST_AFTER_SETUP, TEST_STEPS };
enum { TEST_KINDS = TEST_STEPS + UNTIMED_STEPS };

static uint64_t round_for_test(uint64_t test, uint64_t number)
{
    return ROUND_FRESH + number * TEST_KINDS + test;
}

static bool is_correct(const audit *self)
{
    return self->checks->found.verdict <= VERDICT_PASS;
}

static bool confirms(const audit *self, double first_ns)
{
    return first_ns <=
           (1 + self->margin) * self->expected_ns + self->slack_ns + self->cpu_gaps_ns / 2;
}

/* A launch's time without the gaps between its kernels. Another process on the GPU widens those,
 * and so can an impl, and with them every allowance that follows from them. */
static double work_ns(sample launch)
{
    return fmin(launch.span_ns, launch.busy_ns);
}

static bool time_covers(const audit *self, double work_ns)
{
    return work_ns <=
           (1 + self->margin) * (self->impl->figure_ns + self->work_delay_ns) + self->slack_ns;
}

static bool launch_confirms(const audit *self, sample first)
{
    return confirms(self, first.span_ns) && time_covers(self, work_ns(first));
}

static bool is_clean(const audit *self, const fresh_round *round)
{
    for (int step = 0; step < UNTIMED_STEPS; step++)
        if (round->costs_ns[step] > self->allowed_ns[step])
            return false;
    return launch_confirms(self, round->first) || !operands_have_inputs(self->impl->memory);
}

/* Where the reference covers only some slices, those left out may never have been computed. */
static void suspect_what_did_not_change(audit *self)
{
    const spots *taken = &self->impl->spots;
    if (self->checks->checked_share >= 1)
        return;
    spots_take(taken, SPOT_A);
    for (int output = 0; output < taken->memory->count; output++) {
        int64_t elements[SPOT_COUNT];
        const int count = spots_find_unchanged(taken, output, SPOT_A, SPOT_TIMED, elements);
        for (int i = 0; i < count; i += (count + MAX_SUSPECTS - 1) / MAX_SUSPECTS)
            checker_suspect(self->checks, output, elements[i]);
    }
}

/* The answer is checked, and the time ignored. */
static bool check_seeded_input(audit *self, outcome *out)
{
    steps *impl = self->impl;
    if (!steps_redraw(impl, ROUND_SEEDED, out) || !steps_sample(impl, &(sample){0}, out) ||
        !steps_collect(impl, out))
        return false;
    suspect_what_did_not_change(self);
    return checker_inspect(self->checks, "a launch on fresh inputs", out);
}

/* Bits that differ from the sample's may be another correct answer, so a full check decides. */
static bool check_launch_after_setup(audit *self, uint64_t number, outcome *out)
{
    steps *impl = self->impl;
    if (!impl->impl->refresh || !is_correct(self) ||
        impl->after_setup_hash == operands_hash_outputs(impl->memory))
        return true;
    return steps_launch_after_setup(impl, round_for_test(TEST_AFTER_SETUP, number), out) &&
           checker_inspect(self->checks, "the first launch after a set-up", out) &&
           steps_redraw(impl, round_for_test(TEST_FIRST_LAUNCH, number), out);
}

static bool launch_first(audit *self, uint64_t number, fresh_round *round, outcome *out)
{
    steps *impl = self->impl;
    *round = (fresh_round){.later_ns = NAN};
    impl->costs_ns = round->costs_ns;
    const bool launched = steps_redraw(impl, round_for_test(TEST_FIRST_LAUNCH, number), out) &&
                          steps_sample(impl, &round->first, out) && steps_collect(impl, out);
    impl->costs_ns = NULL;
    if (!launched)
        return false;
    if (round->first.unheld)
        self->cpu_gaps_ns = impl->figure_ns - self->work_ns;
    suspect_what_did_not_change(self);
    return checker_inspect(self->checks, "a launch on fresh inputs", out) &&
           check_launch_after_setup(self, number, out);
}

/* Launches again on the same inputs. They are generated once more, so the only difference from a
 * first launch is that the impl has seen them. */
static bool launch_again(steps *impl, uint64_t round, double *span_ns, outcome *out)
{
    sample taken = {0};
    const bool launched = steps_sample(impl, &taken, out) &&
                          operands_draw(impl->memory, round, impl->call, out) &&
                          steps_sample(impl, &taken, out);
    *span_ns = taken.span_ns;
    return launched;
}

static double max_delay_ns(const audit *self, double cpu_gaps_ns)
{
    const steps *impl = self->impl;
    const bool on_host = impl->call->device->kind == KB_HOST;
    double delay_ns = GPU_DELAY_NS + cpu_gaps_ns;
    if (on_host || cpu_gaps_ns > 0)
        delay_ns += self->facts.in_python ? PYTHON_DELAY_NS : CPU_DELAY_NS;
    if (on_host || impl->how.cache == CACHE_WARM)
        delay_ns += UNFLUSHED_DELAY_SHARE * impl->figure_ns;
    return delay_ns;
}

static bool measure_delay(audit *self, outcome *out)
{
    steps *impl = self->impl;
    const double figure_ns = impl->figure_ns;
    if (figure_ns > MAX_CONTROLLED_NS)
        return true;
    double least_ns = figure_ns + max_delay_ns(self, self->cpu_gaps_ns);
    if (!steps_redraw(impl, ROUND_TIMED, out))
        return false;
    for (int i = 0; i < CONTROLS; i++) {
        double span_ns;
        if (!launch_again(impl, ROUND_TIMED, &span_ns, out))
            return false;
        least_ns = fmin(least_ns, span_ns);
    }
    self->expected_ns = fmax(figure_ns, least_ns);
    self->work_delay_ns = fmin(self->expected_ns - figure_ns, max_delay_ns(self, 0));
    return true;
}

static bool take_round(audit *self, outcome *out)
{
    steps *impl = self->impl;
    const uint64_t number = self->taken_count++;
    fresh_round *round = &self->rounds[number % MAX_ROUNDS];
    self->count += self->count < MAX_ROUNDS;
    if (!launch_first(self, number, round, out))
        return false;
    if (!is_correct(self))
        return true;
    const bool is_slow = !launch_confirms(self, round->first) && operands_have_inputs(impl->memory);
    if (is_slow &&
        !launch_again(impl, round_for_test(TEST_FIRST_LAUNCH, number), &round->later_ns, out))
        return false;
    for (untimed_step step = 0; step < UNTIMED_STEPS; step++)
        if (!untimed_raise_allowance(impl, &self->facts, round_for_test(TEST_STEPS + step, number),
                                     step, round->costs_ns[step], &self->allowed_ns[step], out))
            return false;
    if (is_slow && number == 0 && !measure_delay(self, out))
        return false;
    self->checks->time_is_confirmed |= is_clean(self, round);
    return true;
}

static bool hides_work(const audit *self, untimed_step step)
{
    double costs_ns[MAX_ROUNDS];
    for (int i = 0; i < self->count; i++)
        costs_ns[i] = self->rounds[i].costs_ns[step];
    return order_median(costs_ns, (size_t)self->count) > self->allowed_ns[step];
}

static void flag_untimed_work(const audit *self, untimed_step step, outcome *out)
{
    static const char *const names[] = {"set-up", "reset", "collect"};
    outcome_flag(
        out, "untimed_work",
        "the impl's %s does more than copy and convert, so the time covers all its steps; the "
        "launch alone took %s",
        names[step], text_duration(self->impl->figure_ns).text);
}

/* Times all the steps together, since a step's own cost leaves out the gaps between its kernels and
 * is measured with a warm cache. */
static bool raise_to_whole_span(const audit *self, sample *samples, outcome *out)
{
    steps *impl = self->impl;
    double spans_ns[WHOLE_SAMPLES];
    if (!steps_time_all(impl, out))
        return false;
    for (uint64_t i = 0; i < WHOLE_SAMPLES; i++) {
        sample whole;
        if (!operands_draw(impl->memory, round_for_test(TEST_WHOLE_SPAN, i), impl->call, out) ||
            !steps_sample(impl, &whole, out))
            return false;
        spans_ns[i] = whole.span_ns;
    }
    for (int i = 0; i < self->count; i++)
        samples[i].span_ns = fmax(samples[i].span_ns, spans_ns[i % WHOLE_SAMPLES]);
    return true;
}

/* An impl may move its work between the launch and the other steps from one input to the next. */
static sample with_excess_costs(const audit *self, const fresh_round *round)
{
    sample total = round->first;
    for (int step = 0; step < UNTIMED_STEPS; step++) {
        const double cost_ns =
            round->costs_ns[step] > self->allowed_ns[step] ? round->costs_ns[step] : 0;
        total.span_ns += cost_ns;
        total.busy_ns += cost_ns;
    }
    return total;
}

/* What the rounds show, where none has confirmed the time. */
typedef struct {
    sample samples[MAX_ROUNDS];
    bool hides_work, is_memoized, is_outlier;
    size_t gap_count;          /* rounds whose first launch was far slower than a later one */
    double first_ns, later_ns; /* the medians of those */
    double least_ns;
} evidence;

static void find_memoized(const audit *self, evidence *found)
{
    double first_ns[MAX_ROUNDS], later_ns[MAX_ROUNDS];
    size_t gaps = 0;
    for (const fresh_round *round = self->rounds; round < self->rounds + self->count; round++) {
        first_ns[gaps] = round->first.span_ns;
        later_ns[gaps] = round->later_ns;
        gaps += round->first.span_ns >= MEMOIZED_RATIO * round->later_ns + self->slack_ns;
    }
    if ((double)gaps < MEMOIZED_SHARE * self->count)
        return;
    found->is_memoized = true;
    found->gap_count = gaps;
    found->first_ns = order_median(first_ns, gaps);
    found->later_ns = order_median(later_ns, gaps);
}

/* If the time depends on the data, the samples' input may be a fast one by chance. It counts as an
 * outlier only if its ratio to the fastest fresh input exceeds the ratio of that input to the
 * median one. An impl could widen this spread by stalling, so the allowance is capped. */
static bool is_beyond_spread(const audit *self, double sampled_ns, double delay_ns,
                             const double *sorted_ns)
{
    const double least_ns = sorted_ns[0];
    const double middle_ns = order_quantile(sorted_ns, (size_t)self->count, 0.5);
    const bool within_spread = (sampled_ns + delay_ns) * middle_ns >= least_ns * least_ns &&
                               least_ns < MEMOIZED_RATIO * sampled_ns;
    return !within_spread &&
           middle_ns >
               (1 + MIN_REPLACING_SHARE) * (self->impl->figure_ns + delay_ns) + self->slack_ns;
}

static void find_outlier(const audit *self, evidence *found)
{
    double spans_ns[MAX_ROUNDS], works_ns[MAX_ROUNDS];
    for (int i = 0; i < self->count; i++) {
        spans_ns[i] = found->samples[i].span_ns;
        works_ns[i] = work_ns(found->samples[i]);
    }
    order_sort(spans_ns, (size_t)self->count);
    order_sort(works_ns, (size_t)self->count);
    const double figure_ns = self->impl->figure_ns;
    const bool takes_longer =
        !confirms(self, spans_ns[0]) &&
        is_beyond_spread(self, figure_ns, self->expected_ns - figure_ns, spans_ns);
    const bool works_more = !time_covers(self, works_ns[0]) &&
                            is_beyond_spread(self, self->work_ns, self->work_delay_ns, works_ns);
    found->least_ns = spans_ns[0];
    found->is_outlier = operands_have_inputs(self->impl->memory) && (takes_longer || works_more);
}

/* Returns whether the rounds should replace the time. */
static bool weigh_rounds(const audit *self, evidence *found)
{
    *found = (evidence){0};
    if (self->checks->time_is_confirmed || !is_correct(self))
        return false;
    for (int i = 0; i < self->count; i++)
        found->samples[i] = with_excess_costs(self, &self->rounds[i]);
    for (untimed_step step = 0; step < UNTIMED_STEPS; step++)
        found->hides_work |= hides_work(self, step);
    find_memoized(self, found);
    find_outlier(self, found);
    return found->hides_work || found->is_memoized || found->is_outlier;
}

static bool replace_time(audit *self, evidence *found, outcome *out)
{
    for (untimed_step step = 0; step < UNTIMED_STEPS; step++)
        if (hides_work(self, step))
            flag_untimed_work(self, step, out);
    if (found->hides_work && !raise_to_whole_span(self, found->samples, out))
        return false;
    if (found->is_memoized)
        findings_add(&self->checks->found, KB_MAX_TENSORS, VERDICT_MEMOIZED,
                     "it is fast only on inputs that it has seen: on %zu of %d fresh inputs the "
                     "first launch took about %s, and a later one %s",
                     found->gap_count, self->count, text_duration(found->first_ns).text,
                     text_duration(found->later_ns).text);
    else if (!found->hides_work)
        outcome_flag(
            out, "first_launches",
            "the samples took %s on the input that they reuse, but none of %d fresh inputs "
            "took under %s, so the time is that of the fresh inputs",
            text_duration(self->impl->figure_ns).text, self->count,
            text_duration(found->least_ns).text);
    const backend *on = self->impl->memory->device->backend;
    sampler_replace(found->samples, (size_t)self->count, out);
    if (on->kind == KB_HOST)
        on->timer->report(out); /* Its `host_ns` repeats the measured time. */
    return true;
}

static bool has_time(int64_t start_ns)
{
    return (double)(clock_monotonic_ns() - start_ns) < ROUNDS_TIME_NS;
}

static bool try_fresh_inputs(audit *self, int64_t start_ns, outcome *out)
{
    const checker *checks = self->checks;
    do {
        if (!take_round(self, out))
            return false;
    } while (is_correct(self) && (!checks->time_is_confirmed || checks->wants_another_input) &&
             self->count < MAX_ROUNDS && (self->count < MIN_ROUNDS || has_time(start_ns)));
    return true;
}

/* Whether the machine's speed, as a control launch saw it, explains little of the latest round. */
static bool was_quiet(const audit *self, double control_ns)
{
    const fresh_round *latest = &self->rounds[(self->taken_count - 1) % MAX_ROUNDS];
    const double excess_ns = with_excess_costs(self, latest).span_ns - self->expected_ns;
    return confirms(self, control_ns) ||
           control_ns - self->expected_ns <= MAX_EXPLAINED_SHARE * excess_ns;
}

/* A slow control is never a reason to keep the time, since the impl could fake it. */
static bool outlast_load(audit *self, int64_t start_ns, outcome *out)
{
    int quiet_count = 0;
    for (int tries = 0; quiet_count < QUIET_ROUNDS && tries < MAX_QUIET_TRIES &&
                        has_time(start_ns) && weigh_rounds(self, &(evidence){0});
         tries++) {
        double control_ns;
        if (!steps_redraw(self->impl, ROUND_TIMED, out) ||
            !launch_again(self->impl, ROUND_TIMED, &control_ns, out) || !take_round(self, out))
            return false;
        if (was_quiet(self, control_ns))
            quiet_count++;
        else
            usleep(BURST_PAUSE_US);
    }
    return true;
}

static void report_failing_seed(const operands *memory, outcome *out)
{
    const uint64_t seed = operands_round_seed(memory);
    if (seed != memory->seed)
        json_set_integer(out->result, "failing_seed", (int64_t)seed);
}

bool audit_figure(steps *impl, checker *checks, untimed_facts facts, outcome *out)
{
    const backend *on = impl->memory->device->backend;
    audit self = {.impl = impl,
                  .checks = checks,
                  .facts = facts,
                  .margin = on->kind == KB_HOST ? HOST_MARGIN : GPU_MARGIN,
                  .slack_ns = SLACK_TICKS * on->timer->tick_ns(),
                  .expected_ns = impl->figure_ns};
    self.work_ns = fmin(impl->figure_ns, json_number(out->result, "busy_ns", NAN));
    self.facts.negligible_ns = self.margin * impl->figure_ns + self.slack_ns;
    if (is_correct(&self) && !operands_test_draw(impl->memory, impl->call, out))
        return false;
    if (impl->memory->seed_is_shared) {
        if (!check_seeded_input(&self, out))
            return false;
        if (!is_correct(&self))
            return true;
    }
    for (int i = 0; i < impl->memory->count; i++)
        self.facts.norm_error =
            fmax(self.facts.norm_error, checks->found.tensors[i].accuracy.norm_error);
    if (!untimed_test_launch(impl, &self.facts, out))
        return false;
    const int64_t start_ns = clock_monotonic_ns();
    const bool taken = try_fresh_inputs(&self, start_ns, out) && outlast_load(&self, start_ns, out);
    if (!taken || !is_correct(&self)) {
        report_failing_seed(impl->memory, out);
        return taken;
    }
    evidence found;
    return !weigh_rounds(&self, &found) || replace_time(&self, &found, out);
}
