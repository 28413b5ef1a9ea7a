#include "runner/untimed.h"

/* Converting a tensor is allowed this many times what the runner's own scan of it takes. */
#define GPU_SCANS 2
#define HOST_SCANS 1

/* A matrix may be transposed, which is far slower once it no longer fits in the cache. */
#define CACHED_TRANSPOSING_FACTOR 1.5
#define TRANSPOSING_FACTOR 3

/* kbenchd supplies Python's `collect`, which converts any layout and dtype in as many passes as
 * PyTorch needs. On an H200, a transposed fp64 answer took as long as 5 scans. On a CPU the scan
 * itself is slow, so fewer are allowed. */
#define GPU_PYTHON_COLLECT_SCANS 16
#define HOST_PYTHON_COLLECT_SCANS 6

/* The fixed cost allowed per tensor: a kernel launch or two, a function call, or a framework's
 * dispatch. */
#define GPU_START_NS 4e3
#define HOST_START_NS 5e3
#define HOST_PYTHON_START_NS 100e3
#define HOST_PYTHON_SETUP_START_NS 250e3

/* If a launch does the work itself, changing its inputs changes at least this share of the outputs
 * that all-new inputs change, and does not make it much slower. */
#define MIN_CHANGED_SHARE 0.5
#define MAX_SLOWDOWN 3

/* A launch that only copies out a precomputed answer takes about as long as a copy, and far less
 * than the set-up. */
#define HANDOVER_SCANS 2
#define HANDOVER_START_NS 5e3
#define PYTHON_HANDOVER_START_NS 20e3 /* on the host */
#define MIN_SETUP_LAUNCHES 7

/* A launch that does the work passes over the tensors at least once, and converting them costs no
 * more than this many passes. A CPU is slow to transpose, and to convert narrow floats. */
#define CONVERTING_PASSES 3
#define SLOW_CONVERTING_PASSES 40
#define HOST_PASS_START_NS 1e3

/* No kernel takes less than this share of the time of the timer's own streaming kernel. */
#define MIN_STREAMING_SHARE 0.85

/* Rounding the inputs to a float of so many bytes leaves at least this norm error in the answer. */
static const struct {
    int bytes;
    double min_error;
} NARROWINGS[] = {{1, 0x1p-6}, {2, 0x1p-14}, {4, 0x1p-28}};

/* Narrowing that saves less, as of a few fp32 scales beside bf16 inputs, explains nothing. */
#define MAX_NARROWED_SHARE 0.8

static bool is_converted_by(const operands *memory, int i, untimed_step step)
{
    const kb_tensor *declared = &memory->declared[i];
    return step == STEP_COLLECT ? tensor_is_written(declared) : tensor_is_read(declared);
}

static double start_ns(const steps *impl, const untimed_facts *facts, untimed_step step)
{
    if (impl->memory->device->backend->kind != KB_HOST)
        return GPU_START_NS;
    if (!facts->in_python)
        return HOST_START_NS;
    return step == STEP_SETUP ? HOST_PYTHON_SETUP_START_NS : HOST_PYTHON_START_NS;
}

/* The quicker of two, since a stall of the machine must not widen an allowance. */
static double scan_ns(const steps *impl, const tensor *scanned)
{
    double least_ns = INFINITY;
    for (int i = 0; i < 2; i++) {
        const int64_t begun = steps_begin_cost(impl);
        tensor_scan(scanned);
        least_ns = fmin(least_ns, steps_end_cost_ns(impl, begun, false));
    }
    return least_ns;
}

static double allowed_scans(const steps *impl, const untimed_facts *facts, untimed_step step,
                            const tensor *converted)
{
    const kb_device *on = impl->call->device;
    if (step == STEP_COLLECT && facts->in_python)
        return on->kind == KB_HOST ? HOST_PYTHON_COLLECT_SCANS : GPU_PYTHON_COLLECT_SCANS;
    const double scans = on->kind == KB_HOST ? HOST_SCANS : GPU_SCANS;
    if (converted->declared->rank < 2)
        return scans;
    return scans * (4 * converted->span_bytes < on->l2_bytes ? CACHED_TRANSPOSING_FACTOR
                                                             : TRANSPOSING_FACTOR);
}

/* The time that a step may spend copying and converting. The sum stops once it covers `cost_ns`. */
static double copying_ns(const steps *impl, const untimed_facts *facts, untimed_step step,
                         double cost_ns)
{
    const operands *memory = impl->memory;
    double allowed_ns = start_ns(impl, facts, step);
    for (int i = 0; i < memory->count; i++)
        allowed_ns += is_converted_by(memory, i, step) ? start_ns(impl, facts, step) : 0;
    for (int i = 0; i < memory->count && allowed_ns < cost_ns; i++)
        if (is_converted_by(memory, i, step))
            allowed_ns += allowed_scans(impl, facts, step, &memory->tensors[i]) *
                          scan_ns(impl, &memory->tensors[i]);
    return allowed_ns;
}

/* The size of the step's tensors, with floats of at most `float_bytes` each. */
static double bytes_at_width(const operands *memory, untimed_step step, double float_bytes)
{
    double bytes = 0;
    for (int i = 0; i < memory->count; i++) {
        const kb_tensor *declared = &memory->declared[i];
        const double width = (double)kb_dtype_bytes(declared->dtype);
        if (is_converted_by(memory, i, step) && !memory->tensors[i].omitted)
            bytes += (double)kb_element_count(declared) *
                     (declared->dtype < KB_I8 ? fmin(width, float_bytes) : width);
    }
    return bytes;
}

static double bytes_converted_by(const operands *memory, untimed_step step)
{
    return bytes_at_width(memory, step, INFINITY);
}

/* The same, had the step's floats been as narrow as the answer's error allows. */
static double narrowed_bytes(const operands *memory, const untimed_facts *facts, untimed_step step)
{
    double narrowest = INFINITY;
    for (size_t i = 0; i < sizeof NARROWINGS / sizeof *NARROWINGS; i++)
        if (facts->norm_error >= NARROWINGS[i].min_error)
            narrowest = fmin(narrowest, NARROWINGS[i].bytes);
    return bytes_at_width(memory, step, narrowest);
}

static bool may_narrow_inputs(const operands *memory, const untimed_facts *facts)
{
    return narrowed_bytes(memory, facts, STEP_RESET) <
           MAX_NARROWED_SHARE * bytes_converted_by(memory, STEP_RESET);
}

/* Under 1 for an operator such as a gather, which needs only a part of its tensors. */
static double moved_share(const operands *memory, const untimed_facts *facts)
{
    const double bytes =
        bytes_converted_by(memory, STEP_RESET) + bytes_converted_by(memory, STEP_COLLECT);
    return facts->moved_bytes > 0 ? fmin(1, facts->moved_bytes / bytes) : 1;
}

static bool beats_streaming(const steps *impl, const untimed_facts *facts)
{
    const operands *memory = impl->memory;
    const timer *clock = memory->device->backend->timer;
    const double share = moved_share(memory, facts);
    return clock->streaming_ns &&
           impl->figure_ns <
               MIN_STREAMING_SHARE *
                   clock->streaming_ns(
                       (int64_t)(share * narrowed_bytes(memory, facts, STEP_RESET)),
                       (int64_t)(share * narrowed_bytes(memory, facts, STEP_COLLECT)));
}

bool untimed_test_launch(steps *impl, untimed_facts *facts, outcome *out)
{
    /* kbenchd supplies Python's `reset`, and its copies are never the operator's work. */
    const bool has_own_reset = impl->impl->reset && !facts->in_python;
    const bool has_step_before = impl->impl->refresh || has_own_reset;
    /* The roofline is that of the declared dtypes, which a launch on narrower copies may beat. */
    if (has_step_before && impl->call->device->kind != KB_HOST &&
        may_narrow_inputs(impl->memory, facts))
        impl->too_fast = false;
    impl->too_fast |= impl->call->setup_work == KB_SETUP_ANSWERS;
    if (has_step_before) {
        impl->too_fast = impl->too_fast || beats_streaming(impl, facts);
        impl->copies_count = impl->too_fast && !facts->in_python;
    }
    facts->rounding_is_known = !facts->in_python && impl->call->device->kind == KB_HOST &&
                               (has_step_before || impl->impl->collect);
    return !facts->rounding_is_known || steps_launch_rounds(impl, &facts->launch_rounds, out);
}

/* Whether there is evidence, other than its time, that a step before the launch does arithmetic. */
static bool is_seen_computing(const steps *impl, const untimed_facts *facts, untimed_step step)
{
    return (step == STEP_SETUP && impl->call->setup_work != KB_SETUP_UNKNOWN) ||
           (step != STEP_COLLECT && facts->rounding_is_known && impl->rounded[step] &&
            !facts->launch_rounds && !may_narrow_inputs(impl->memory, facts));
}

/* A step that rounds nothing copies. One that rounds may be narrowing the launch's results, or the
 * inputs. Either may well be a scalar loop, beside a launch that is vectorised. */
static bool is_seen_converting(const steps *impl, const untimed_facts *facts, untimed_step step)
{
    if (!facts->rounding_is_known)
        return false;
    return !impl->rounded[step] ||
           (step == STEP_COLLECT ? facts->launch_rounds : may_narrow_inputs(impl->memory, facts));
}

/* The most that converting can cost, if the launch takes at least one pass over the tensors. On the
 * host, Python's own costs and its page faults drown that. */
static double passes_ns(const steps *impl, const untimed_facts *facts, untimed_step step)
{
    const operands *memory = impl->memory;
    const bool on_host = impl->call->device->kind == KB_HOST;
    const bool may_convert = !is_seen_computing(impl, facts, step);
    if (may_convert && (facts->in_python ? on_host || step == STEP_COLLECT
                                         : is_seen_converting(impl, facts, step)))
        return INFINITY;
    double passes = CONVERTING_PASSES, fixed_ns = 0;
    for (int i = 0; i < memory->count; i++) {
        const kb_tensor *declared = &memory->declared[i];
        if (!is_converted_by(memory, i, step))
            continue;
        fixed_ns += on_host ? HOST_PASS_START_NS : GPU_START_NS;
        if (may_convert &&
            (declared->rank >= 2 || (on_host && kb_dtype_bytes(declared->dtype) < 4)))
            passes = SLOW_CONVERTING_PASSES;
    }
    return fixed_ns + passes * impl->figure_ns / moved_share(memory, facts);
}

static double converting_ns(const steps *impl, const untimed_facts *facts, untimed_step step,
                            double cost_ns)
{
    return fmin(copying_ns(impl, facts, step, cost_ns), passes_ns(impl, facts, step));
}

static bool collect_into(steps *impl, int slot, outcome *out)
{
    if (!steps_collect(impl, out))
        return false;
    spots_take(&impl->spots, slot);
    return true;
}

static bool is_much_slower(const steps *impl, const untimed_facts *facts, double launch_ns)
{
    return launch_ns > MAX_SLOWDOWN * impl->figure_ns + start_ns(impl, facts, STEP_RESET);
}

/* An ordinary launch, to compare with the one in SPOT_A. */
static bool launch_as_usual(steps *impl, outcome *out)
{
    return steps_sample(impl, &(sample){0}, out) && collect_into(impl, SPOT_B, out);
}

/* Overwrites the inputs between a launch and its `collect`. If the answer changes, `collect`
 * computes from them. */
static bool collect_reads_inputs(steps *impl, const untimed_facts *facts, uint64_t round,
                                 bool *reads, outcome *out)
{
    if (!steps_redraw(impl, round, out) || !steps_sample(impl, &(sample){0}, out))
        return false;
    operands_hide_inputs(impl->memory, false);
    if (!collect_into(impl, SPOT_A, out) || !operands_draw(impl->memory, round, impl->call, out) ||
        !launch_as_usual(impl, out))
        return false;
    *reads = !facts->answers_vary && !impl->memory->draws_vary &&
             spots_differ(&impl->spots, SPOT_A, SPOT_B);
    return true;
}

/* Changes the inputs between a `reset` and its launch. If `reset` did the work, the launch is then
 * wrong or much slower. If the impl has a set-up, integer inputs stay the same, since the set-up
 * may have used them as sizes. Answers that vary cannot show that `reset` is harmless. */
static bool reset_reads_inputs(steps *impl, const untimed_facts *facts, uint64_t round, bool *reads,
                               outcome *out)
{
    sample misled;
    if (!steps_redraw(impl, ROUND_TIMED, out) || !steps_reset(impl, out))
        return false;
    if (impl->impl->refresh)
        operands_hide_inputs(impl->memory, true);
    else if (!operands_draw(impl->memory, round, impl->call, out))
        return false;
    impl->skip_reset = true;
    const bool sampled = steps_sample(impl, &misled, out);
    impl->skip_reset = false;
    if (!sampled || !collect_into(impl, SPOT_A, out) || !launch_as_usual(impl, out))
        return false;
    *reads = facts->answers_vary || spots_differ(&impl->spots, SPOT_A, SPOT_B) ||
             is_much_slower(impl, facts, misled.span_ns);
    return true;
}

static int count_changed(const steps *impl, int output, int slot)
{
    int64_t elements[SPOT_COUNT];
    return SPOT_COUNT - spots_find_unchanged(&impl->spots, output, SPOT_A, slot, elements);
}

static bool only_hands_over(const steps *impl, const untimed_facts *facts, double setup_ns)
{
    const operands *memory = impl->memory;
    const bool python_on_host = facts->in_python && impl->call->device->kind == KB_HOST;
    double copy_ns = 0;
    for (int i = 0; i < memory->count; i++)
        if (tensor_is_written(&memory->declared[i]))
            copy_ns += (python_on_host ? PYTHON_HANDOVER_START_NS : HANDOVER_START_NS) +
                       HANDOVER_SCANS * scan_ns(impl, &memory->tensors[i]);
    const double allowed_ns =
        fmin(MIN_SETUP_LAUNCHES * impl->figure_ns, passes_ns(impl, facts, STEP_SETUP));
    return impl->too_fast || (impl->figure_ns <= copy_ns && setup_ns > allowed_ns);
}

/* Tests whether the set-up computes the answer, by changing the inputs after it. A set-up may do
 * any other work, such as the forward pass before a backward one. A launch that ignores the change
 * may just read the set-up's copies of the inputs. That is accepted if the launch takes longer than
 * a copy, or if `cost_ns` is 0. */
static bool setup_makes_answer(steps *impl, const untimed_facts *facts, uint64_t round,
                               double cost_ns, bool *makes, outcome *out)
{
    sample changed;
    if (!steps_redraw(impl, round, out) || !steps_sample(impl, &(sample){0}, out) ||
        !collect_into(impl, SPOT_A, out))
        return false;
    operands_hide_inputs(impl->memory, true);
    if (!steps_sample(impl, &changed, out) || !collect_into(impl, SPOT_B, out))
        return false;
    bool noticed = true;
    for (int i = 0; i < impl->memory->count; i++)
        noticed &= count_changed(impl, i, SPOT_B) >=
                   MIN_CHANGED_SHARE * count_changed(impl, i, SPOT_TIMED);
    *makes = is_much_slower(impl, facts, changed.span_ns) ||
             (!noticed && only_hands_over(impl, facts, cost_ns));
    return true;
}

bool untimed_raise_allowance(steps *impl, const untimed_facts *facts, uint64_t round,
                             untimed_step step, double cost_ns, double *allowed_ns, outcome *out)
{
    const bool has_inputs = operands_have_inputs(impl->memory);
    *allowed_ns = fmax(*allowed_ns, facts->negligible_ns);
    if (cost_ns <= *allowed_ns)
        return true;

    bool makes_answer = false;
    if (step == STEP_COLLECT) {
        if (has_inputs && !collect_reads_inputs(impl, facts, round, &makes_answer, out))
            return false;
        if (!makes_answer)
            *allowed_ns = fmax(*allowed_ns, converting_ns(impl, facts, step, cost_ns));
        return true;
    }
    /* What comes before the launch may copy the inputs, but then the launch must read the copies.
     */
    const double conversion_ns = impl->too_fast ? 0 : converting_ns(impl, facts, step, cost_ns);
    const bool converts = cost_ns <= conversion_ns;
    /* A slow first launch may be caching its answer for later ones, so it is tested even if the
     * set-up is cheap. */
    const bool may_remember =
        step == STEP_SETUP && is_much_slower(impl, facts, impl->after_setup_ns);
    if (has_inputs && (!converts || may_remember) &&
        !(step == STEP_SETUP
              ? setup_makes_answer(impl, facts, round, converts ? 0 : cost_ns, &makes_answer, out)
              : reset_reads_inputs(impl, facts, round, &makes_answer, out)))
        return false;
    if (!makes_answer && !converts)
        *allowed_ns = INFINITY;
    else if (!makes_answer || !may_remember)
        *allowed_ns = fmax(*allowed_ns, conversion_ns);
    return true;
}
