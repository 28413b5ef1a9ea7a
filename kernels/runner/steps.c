#include "runner/steps.h"

#include <fenv.h>

#include "base/alloc.h"
#include "base/clock.h"

/* Where looking at a sample could disturb the next, only this many are all compared. Later ones are
 * compared ever more rarely: about a hundred of 5,000. */
#define ALWAYS_COMPARED 16

/* The CPU time allowed for queueing copies, on top of the time that they take. */
#define QUEUEING_NS 2e6

/* A first call that costs this many times as much as a later one has done work for those. */
#define FIRST_CALL_FACTOR 1.5

static const backend *backend_of(const steps *self)
{
    return self->memory->device->backend;
}

/* A fault of the device is left for the next device_finish(). */
static device_busy wait_for_device(const steps *self)
{
    const backend *on = backend_of(self);
    on->finish(&(kb_error){0});
    return on->timer->busy ? on->timer->busy() : (device_busy){0};
}

int64_t steps_begin_cost(const steps *self)
{
    wait_for_device(self);
    return clock_monotonic_ns();
}

double steps_end_cost_ns(const steps *self, int64_t begun, bool with_cpu)
{
    /* Read before synchronising, since that wait also covers other processes' use of the GPU. */
    const double wall_ns = (double)(clock_monotonic_ns() - begun);
    if (!backend_of(self)->timer->busy)
        return wall_ns;
    const device_busy busy = wait_for_device(self);
    return fmax(busy.kernels_ns + (self->copies_count ? busy.copies_ns : 0),
                with_cpu ? wall_ns - busy.copies_ns - QUEUEING_NS : 0);
}

static void add_excess_to_setup(const steps *self, double first_ns, double later_ns)
{
    if (first_ns > FIRST_CALL_FACTOR * later_ns)
        self->costs_ns[STEP_SETUP] += first_ns - later_ns;
}

/* Set-up may spend CPU time compiling. So on a GPU its CPU time counts only if the launch is too
 * fast to have done the work. */
static kb_status call_untimed(steps *self, untimed_step which, kb_status (*step)(kb_call *))
{
    if (!step || !self->costs_ns)
        return step ? step(self->call) : KB_OK;
    feclearexcept(FE_INEXACT);
    const int64_t begun = steps_begin_cost(self);
    const kb_status status = step(self->call);
    self->rounded[which] |= fetestexcept(FE_INEXACT) != 0;
    const double cost_ns = steps_end_cost_ns(self, begun, which != STEP_SETUP || self->too_fast);
    if (which == STEP_RESET)
        add_excess_to_setup(self, self->costs_ns[which], cost_ns);
    self->costs_ns[which] = fmax(self->costs_ns[which], cost_ns);
    return status;
}

static bool launch(void *context, outcome *out)
{
    steps *self = context;
    const kb_status status = self->impl->launch(self->call);
    return status == KB_OK || outcome_of_step(out, "launch", status, self->call);
}

/* The timer cannot stop for a failure here, so it is kept for steps_collect(). */
static void reset(void *context)
{
    steps *self = context;
    self->collected = false;
    if (self->skip_reset)
        return;
    operands_reset(self->memory);
    if (self->reset_status == KB_OK)
        self->reset_status = call_untimed(self, STEP_RESET, self->impl->reset);
}

bool steps_reset(steps *self, outcome *out)
{
    reset(self);
    return outcome_of_step(out, "reset", self->reset_status, self->call) &&
           device_finish(self->memory->device, "resetting", out);
}

bool steps_launch_rounds(steps *self, bool *rounds, outcome *out)
{
    if (!steps_reset(self, out))
        return false;
    feclearexcept(FE_INEXACT);
    const bool launched = launch(self, out);
    *rounds = fetestexcept(FE_INEXACT) != 0;
    return launched;
}

static bool capture(void *context, bool begin, outcome *out)
{
    steps *self = context;
    const kb_status status =
        (begin ? self->impl->begin_capture : self->impl->end_capture)(self->call);
    return outcome_of_step(out, "capture", status, self->call);
}

bool steps_collect(steps *self, outcome *out)
{
    static const char during[] = "collecting outputs";
    const device *on = self->memory->device;
    if (!outcome_of_step(out, "reset", self->reset_status, self->call))
        return false;
    if (self->collected || !self->impl->collect)
        return true;
    self->collected = true;
    return device_finish(on, "launching", out) &&
           outcome_of_step(out, during, call_untimed(self, STEP_COLLECT, self->impl->collect),
                           self->call) &&
           device_finish(on, during, out);
}

bool steps_keep_last_sample(steps *self, outcome *out)
{
    if (!steps_collect(self, out))
        return false;
    if (self->kept.pair.sample_number < self->sample_count)
        kept_samples_add(&self->kept, &self->spots, self->sample_count);
    return true;
}

/* A flush of the cache wipes out the traces of a comparison, but `collect` also drains the GPU. */
static bool after_sample(void *context, outcome *out)
{
    steps *self = context;
    if (!self->is_sampling)
        return true;
    const bool disturbs =
        backend_of(self)->kind == KB_HOST || self->how.cache == CACHE_WARM || self->impl->collect;
    const uint64_t seed = kb_random_bits(self->memory->seed, SEED_KEPT_SAMPLES);
    const int64_t number = ++self->sample_count;
    return (disturbs &&
            kb_random_uniform(seed, (uint64_t)number) * (double)number >= ALWAYS_COMPARED) ||
           steps_keep_last_sample(self, out);
}

void steps_start(steps *self, const kb_impl *impl, kb_call *call, operands *memory, settings how)
{
    *self = (steps){.impl = impl, .call = call, .memory = memory, .how = how};
    self->work = (workload){.launch = launch,
                            .reset = reset,
                            .context = self,
                            .capture = impl->begin_capture ? capture : NULL,
                            .sampled = after_sample};
}

bool steps_draw(steps *self, uint64_t round, outcome *out)
{
    return operands_draw(self->memory, round, self->call, out) &&
           outcome_of_step(out, "set-up", call_untimed(self, STEP_SETUP, self->impl->refresh),
                           self->call);
}

/* The timer's warm-up launches are untimed, so an impl could defer its work to one of them. The
 * very first launch after a set-up must therefore be correct too. */
bool steps_launch_after_setup(steps *self, uint64_t round, outcome *out)
{
    backend_of(self)->timer->close();
    if (!steps_draw(self, round, out) || !steps_reset(self, out))
        return false;
    const int64_t begun = steps_begin_cost(self);
    if (!launch(self, out))
        return false;
    const double first_ns = steps_end_cost_ns(self, begun, false);
    if (self->costs_ns) {
        self->after_setup_ns = first_ns;
        add_excess_to_setup(self, first_ns, self->figure_ns);
    }
    if (!steps_collect(self, out))
        return false;
    self->after_setup_hash = operands_hash_outputs(self->memory);
    wait_for_device(self);
    return true;
}

/* The first two samples are discarded. They include one-time costs, and show the timer how the impl
 * must be timed. */
static bool reopen_timer(steps *self, bool graph, outcome *out)
{
    const timer *clock = backend_of(self)->timer;
    settings how = self->how;
    how.graph = graph;
    how.sustained = false;
    how.sample_time_ns = 0; /* The CPU's cost of a call is known already. */
    double *costs_ns = self->costs_ns;
    self->costs_ns = NULL;
    sample ignored[2];
    const bool opened = clock->open(&self->work, &how, out) &&
                        clock->take(ignored, COUNT_OF(ignored), &(batch_report){0}, out);
    self->costs_ns = costs_ns;
    return opened;
}

bool steps_redraw(steps *self, uint64_t round, outcome *out)
{
    if (!self->impl->refresh)
        return steps_draw(self, round, out);
    if (self->costs_ns)
        return steps_launch_after_setup(self, round, out) &&
               reopen_timer(self, self->how.graph, out);
    backend_of(self)->timer->close();
    return steps_draw(self, round, out) && reopen_timer(self, self->how.graph, out);
}

static bool launch_all_steps(void *context, outcome *out)
{
    steps *self = context;
    kb_status (*const in_order[])(kb_call *) = {self->impl->refresh, self->impl->reset,
                                                self->impl->launch, self->impl->collect};
    for (size_t i = 0; i < COUNT_OF(in_order); i++)
        if (in_order[i] && !outcome_of_step(out, "launch", in_order[i](self->call), self->call))
            return false;
    return true;
}

static void reset_tensors(void *context)
{
    const steps *self = context;
    operands_reset(self->memory);
}

bool steps_time_all(steps *self, outcome *out)
{
    backend_of(self)->timer->close();
    self->work = (workload){.launch = launch_all_steps, .reset = reset_tensors, .context = self};
    return reopen_timer(self, false, out);
}

bool steps_sample(steps *self, sample *taken, outcome *out)
{
    return backend_of(self)->timer->take_one(taken, out);
}
