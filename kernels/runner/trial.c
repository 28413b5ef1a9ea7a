#include "runner/trial.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/seed.h"
#include "base/text.h"
#include "runner/audit.h"
#include "runner/fuzzing.h"
#include "runner/notes.h"
#include "runner/params.h"
#include "runner/registry.h"
#include "runner/sampler.h"
#include "runner/throughput.h"
#include "runner/timed_answers.h"

/* Code loaded on first use and the driver's own tables stay below this. */
#define LEAK_BYTES ((int64_t)32 << 20)
#define MAX_LIBRARY_BYTES ((int64_t)4 << 30)

/* The host's limits are not measured, but no CPU moves more than this. */
#define MAX_HOST_BYTES_PER_NS 500

struct trial {
    device *device;
    const kb_operator *op;
    const registered_impl *entry;
    cJSON *request;
    cJSON *state_before; /* as device_state() gave it */
    settings how;
    kb_value params[KB_MAX_PARAMS];
    kb_plan plan;
    kb_needs needs;
    kb_tolerance impl_tolerances[KB_MAX_TENSORS];
    steps steps;
    bool own_tolerance;
    operands memory;
    kb_call call;
    char message[8192]; /* room for a traceback */
    bool allocating, prepared;
    double needed_bytes, prepare_ns;
    int64_t free_bytes, held_before_bytes, grown_while_timing_bytes;
};

static bool find_impl(trial *self, outcome *out)
{
    const char *operator_name = json_string(self->request, "operator");
    const char *impl_name = json_string(self->request, "impl");
    self->op = registry_find_operator(operator_name);
    self->entry = registry_find_impl(operator_name, impl_name);
    if (!self->op || !self->entry)
        return outcome_skip(out, "unsupported", "this build has no impl \"%s\" of \"%s\"",
                            impl_name ? impl_name : "", operator_name ? operator_name : "");
    const backend *on = self->device->backend;
    if (!(self->entry->impl.kinds & on->kind))
        return outcome_skip(out, "unsupported", "the impl does not run on a %s device",
                            on->kind_name);
    return self->entry->impl.launch ||
           outcome_skip(out, "unsupported", "the impl was built without its kernels");
}

static bool plan_tensors(trial *self, outcome *out)
{
    kb_error err;
    if (!params_read(self->op->params, json_get(self->request, "params"), self->params, &err))
        return outcome_error(out, "exception", "%s", err.message);
    self->plan =
        (kb_plan){.size = sizeof(kb_plan), .tensors = self->memory.declared, .checked_share = 1};
    if (!outcome_of_step(out, "plan", self->op->plan(&self->call, &self->plan), &self->call))
        return false;
    if (!operands_lay_out(&self->memory, self->device, self->op, &err))
        return outcome_error(out, "exception", "the operator's plan is wrong: %s", err.message);
    return operands_read_changes(&self->memory, json_get(self->request, "params"), &err) ||
           outcome_error(out, "exception", "%s", err.message);
}

static bool is_same_tolerance(const kb_tolerance *a, const kb_tolerance *b)
{
    return a->rtol == b->rtol && a->atol == b->atol && a->norm == b->norm;
}

static bool apply_tolerances(trial *self, outcome *out)
{
    const cJSON *given = json_get(json_get(self->request, "settings"), "tolerance");
    for (int i = 0; i < self->memory.count; i++) {
        kb_tensor *declared = &self->memory.declared[i];
        const char *name = self->op->tensors[i];
        if (declared->role == KB_INPUT && json_get(given, name))
            return outcome_error(out, "exception",
                                 "a tolerance names \"%s\", which is an input in this case", name);
        const kb_tolerance *own = &self->impl_tolerances[i];
        if (self->needs.tolerance_why && !json_get(given, name) && !json_get(given, "*") &&
            !is_same_tolerance(own, &declared->tolerance)) {
            declared->tolerance = *own;
            self->own_tolerance = true;
        }
        declared->tolerance = settings_tolerance(given, name, declared->tolerance);
        /* No error would count as too large. */
        if (tensor_is_written(declared) && declared->tolerance.rtol >= 0 &&
            !(declared->tolerance.atol >= 0))
            return outcome_error(out, "exception",
                                 "the atol of \"%s\" is %g, but must be 0 or more; a negative rtol "
                                 "turns that bound off",
                                 name, declared->tolerance.atol);
    }
    return true;
}

static bool ask_needs(trial *self, outcome *out)
{
    const kb_impl *impl = &self->entry->impl;
    kb_needs *needs = &self->needs;
    *needs = (kb_needs){.size = sizeof *needs,
                        .shared_memory_limit_bytes = self->call.device->shared_memory_bytes,
                        .deterministic = impl->deterministic,
                        .loads_libraries = self->plan.loads_libraries,
                        .tolerances = self->impl_tolerances};
    for (int i = 0; i < self->memory.count; i++)
        needs->tolerances[i] = self->memory.declared[i].tolerance;
    if (impl->needs && !outcome_of_step(out, "needs", impl->needs(&self->call, needs), &self->call))
        return false;
    for (int i = 0; i < self->memory.count; i++)
        self->memory.tensors[i].omitted =
            (needs->omitted_outputs >> i & 1) && tensor_is_written(&self->memory.declared[i]);
    operands_add_workspace(&self->memory, needs->workspace_bytes);
    if (needs->shared_memory_bytes <= needs->shared_memory_limit_bytes)
        return true;
    outcome_skip(
        out, "shared_memory", "needs %lld bytes of shared memory, and a block may have %lld",
        (long long)needs->shared_memory_bytes, (long long)needs->shared_memory_limit_bytes);
    json_set_integer(out->result, "needed_bytes", needs->shared_memory_bytes);
    json_set_integer(out->result, "limit_bytes", needs->shared_memory_limit_bytes);
    return false;
}

static bool forecast_fits(trial *self, outcome *out)
{
    const double forecast_bytes = operands_needed_bytes(&self->memory);
    self->needed_bytes = fmax(forecast_bytes, (double)self->how.min_free_bytes);
    self->free_bytes = device_free_bytes(self->device);
    if (self->needed_bytes <= (double)self->free_bytes)
        return true;
    if (self->needed_bytes <= (double)(self->free_bytes + self->device->retained_bytes))
        /* Memory that this process has cached may be all that is missing. */
        out->retry = RETRY_SAME;
    return outcome_skip(out, "memory", "%s %s, and %s is free",
                        self->needed_bytes > forecast_bytes ? "min_free_memory asks for" : "needs",
                        text_size(self->needed_bytes).text,
                        text_size((double)self->free_bytes).text);
}

static bool allocate(trial *self, outcome *out)
{
    self->allocating = true;
    self->held_before_bytes = self->device->backend->held_bytes();
    if (!operands_allocate(&self->memory)) {
        out->retry = RETRY_SAME;
        return outcome_skip(out, "memory", "needs %s, and could not get it although %s was free",
                            text_size(self->needed_bytes).text,
                            text_size((double)self->free_bytes).text);
    }
    self->call.workspace = self->memory.declared[self->memory.count].data;
    return device_finish(self->device, "allocating", out);
}

static bool prepare_impl(trial *self, outcome *out)
{
    const kb_impl *impl = &self->entry->impl;
    if (impl->prepare) {
        /* An autotuner gets realistic inputs, but not those that are timed or checked, so it cannot
         * cache their answers. */
        if (!operands_draw(&self->memory, ROUND_PREPARE, &self->call, out))
            return false;
        const int64_t start_ns = clock_monotonic_ns();
        if (!outcome_of_step(out, "prepare", impl->prepare(&self->call), &self->call))
            return false;
        self->prepare_ns = (double)(clock_monotonic_ns() - start_ns);
    }
    self->prepared = true;
    steps_start(&self->steps, impl, &self->call, &self->memory, self->how);
    return device_finish(self->device, "preparing", out);
}

trial *trial_prepare(device *on, const cJSON *request, outcome *out)
{
    trial *self = alloc_zeroed(1, sizeof *self);
    self->device = on;
    self->request = json_copy(request);
    self->state_before = device_state(on);
    self->memory.seed = (uint64_t)json_integer(request, "seed", seed_new());
    self->memory.seed_is_shared = json_get(request, "seed") != NULL;
    self->memory.secret = (uint64_t)seed_new() << 32 | (uint64_t)seed_new();
    self->how = settings_read(json_get(self->request, "settings"));
    self->call = (kb_call){.size = sizeof(kb_call),
                           .device = &on->opened.facts,
                           .params = self->params,
                           .tensors = self->memory.declared,
                           .stream = on->opened.stream,
                           .message = self->message,
                           .message_capacity = sizeof self->message};
    if (find_impl(self, out) && plan_tensors(self, out) && ask_needs(self, out) &&
        apply_tolerances(self, out) &&
        fuzzing_may_launch(self->how.fuzz, &self->plan, &self->memory, out) &&
        forecast_fits(self, out) && allocate(self, out) && prepare_impl(self, out))
        return self;
    trial_release(self, out);
    return NULL;
}

int64_t trial_seed(const trial *self)
{
    return (int64_t)self->memory.seed;
}

static checker new_checker(const trial *self)
{
    return (checker){
        .memory = &self->memory, .call = &self->call, .checked_share = self->plan.checked_share};
}

static void report_findings(const checker *checks, outcome *out)
{
    findings_report(&checks->found, checks->memory, out);
    /* Who knows what else it wrote. */
    out->restart |= checks->found.verdict == VERDICT_OUT_OF_BOUNDS;
}

static bool is_too_fast(const trial *self, const outcome *out)
{
    const double figure_ns = json_number(out->result, "median_ns", NAN);
    if (self->call.device->kind == KB_HOST)
        return figure_ns * MAX_HOST_BYTES_PER_NS < self->plan.bytes;
    outcome rates = outcome_new();
    json_set_number(rates.result, "median_ns", figure_ns);
    const bool too_fast = throughput_report(
        &self->plan, self->memory.count, self->needs.omitted_outputs, self->call.device,
        json_get(self->request, "limits"), self->how.cache, &rates);
    cJSON_Delete(rates.result);
    return too_fast;
}

static bool check(trial *self, outcome *out)
{
    checker checks = new_checker(self);
    self->steps.figure_ns = json_number(out->result, "median_ns", NAN);
    self->steps.too_fast = is_too_fast(self, out);
    untimed_facts facts = {.in_python = self->entry->hosted, .moved_bytes = self->plan.bytes};
    if (!timed_answers_check(&self->steps, &checks, self->needs.deterministic, &facts.answers_vary,
                             out) ||
        !audit_figure(&self->steps, &checks, facts, out))
        return false;
    report_findings(&checks, out);
    if (json_bool(self->request, "deciding_check", false))
        findings_report_deciding(&checks.found, &self->memory, out);
    return true;
}

static bool time_launches(trial *self, outcome *out)
{
    const backend *on = self->device->backend;
    const int64_t start_ns = clock_monotonic_ns();
    if (!on->timer->open(&self->steps.work, &self->how, out))
        return false;
    kept_samples_open(&self->steps.kept, &self->memory);
    const int64_t held_bytes = on->held_bytes();
    self->steps.is_sampling = true;
    if (!sampler_run(on->timer, &self->how, out))
        return false;
    self->steps.is_sampling = false;
    json_set_integer(out->result, "sampling_ns", clock_monotonic_ns() - start_ns);
    /* The host's memory counts as held only once it is written. */
    const int64_t copied_bytes = on->kind == KB_HOST ? self->steps.kept.buffer_bytes : 0;
    const int64_t grown_bytes = on->held_bytes() - held_bytes;
    self->grown_while_timing_bytes = grown_bytes - pass_earlier(copied_bytes, grown_bytes);
    return true;
}

void trial_measure(trial *self, outcome *out)
{
    const kb_impl *impl = &self->entry->impl;
    if (!steps_draw(&self->steps, ROUND_TIMED, out))
        return;
    if (!spots_open(&self->steps.spots, &self->memory)) {
        out->retry = RETRY_SAME;
        outcome_skip(out, "memory", "no memory was left for checking the samples");
        return;
    }
    json_set_string(out->result, "status", "measured");
    operands_report_hash(&self->memory, out);
    const bool measured = time_launches(self, out) && check(self, out);
    self->device->backend->timer->close();
    if (!measured)
        return;
    json_set_integer(out->result, "seed", trial_seed(self));
    if (impl->prepare)
        json_set_number(out->result, "prepare_ns", self->prepare_ns);
    throughput_report(&self->plan, self->memory.count, self->needs.omitted_outputs,
                      self->call.device, json_get(self->request, "limits"), self->how.cache, out);
    cJSON *software = json_set(out->result, "software", json_copy(self->device->software));
    if (self->entry->compiler)
        json_set_string(software, "compiler", self->entry->compiler);
    if (self->own_tolerance)
        outcome_flag(out, "own_tolerance", "judged by the impl's own tolerance: %s",
                     self->needs.tolerance_why);
    if (impl->refresh)
        outcome_flag(out, "untimed_setup", "the impl works on its inputs before the timed span");
    notes_flag_omitted(&self->memory, out);
    notes_add_report(impl->report ? impl->report(&self->call) : NULL, out);
}

static bool launch_once(trial *self, uint64_t round, void (*profile)(bool), outcome *out)
{
    if (!steps_draw(&self->steps, round, out) || !steps_reset(&self->steps, out))
        return false;
    if (profile)
        profile(true);
    const bool launched =
        self->steps.work.launch(&self->steps, out) && device_finish(self->device, "launching", out);
    if (profile)
        profile(false);
    return launched;
}

bool trial_profile(trial *self, outcome *out)
{
    return launch_once(self, ROUND_TIMED, self->device->backend->profile, out);
}

void trial_inspect(trial *self, outcome *out)
{
    const backend *on = self->device->backend;
    if (on->inspect && launch_once(self, ROUND_TIMED, NULL, out))
        on->inspect(&self->steps.work, &self->how, out);
}

void trial_check_once(trial *self, outcome *out)
{
    checker checks = new_checker(self);
    if (!launch_once(self, ROUND_SEEDED, NULL, out) || !steps_collect(&self->steps, out))
        return;
    fuzzing_perturb(self->how.fuzz, &self->memory);
    if (!checker_inspect(&checks, "the launch", out))
        return;
    report_findings(&checks, out);
    fuzzing_report(self->how.fuzz, &checks.found, &self->memory, out);
}

static void account_for_memory(trial *self, outcome *out)
{
    device *on = self->device;
    int64_t kept_bytes = on->backend->held_bytes() - self->held_before_bytes;
    if (kept_bytes > 0) {
        on->backend->trim();
        kept_bytes = on->backend->held_bytes() - self->held_before_bytes;
    }
    int64_t leaked_bytes = kept_bytes;
    if (self->needs.loads_libraries && kept_bytes > 0) {
        leaked_bytes = kept_bytes < self->grown_while_timing_bytes ? kept_bytes
                                                                   : self->grown_while_timing_bytes;
        on->library_bytes += kept_bytes - leaked_bytes;
    }
    on->retained_bytes += kept_bytes;
    if (leaked_bytes >= LEAK_BYTES)
        outcome_flag(out, "leak", "%s of the device's memory was not freed after this case",
                     text_size((double)leaked_bytes).text);
    out->restart |= leaked_bytes >= LEAK_BYTES ||
                    on->retained_bytes - on->library_bytes >= LEAK_BYTES ||
                    on->library_bytes >= MAX_LIBRARY_BYTES;
}

/* Restoring a changed setting is not enough: an impl that sets it only once would then run without
 * it. */
static bool changed_state(const trial *self)
{
    cJSON *state = device_state(self->device);
    const bool changed = !cJSON_Compare(state, self->state_before, true);
    cJSON_Delete(state);
    return changed;
}

/* What is left to the end of the process stays reachable, so a leak checker can tell it apart. */
static trial *volatile abandoned;

void trial_release(trial *self, outcome *out)
{
    if (outcome_has_reason(out, "memory")) {
        json_set_number(out->result, "needed_bytes", self->needed_bytes);
        json_set_integer(out->result, "free_bytes", self->free_bytes);
    }
    /* A process that is about to go may be broken, and cleaning up could cost the result. */
    const bool in_process = self->device->opened.use == USE_IN_PROCESS;
    const bool doomed = !in_process && (out->restart || out->retry != RETRY_NONE);
    if (self->prepared && !doomed && self->entry->impl.release)
        self->entry->impl.release(&self->call);
    if (self->allocating && !doomed) {
        spots_close(&self->steps.spots);
        kept_samples_close(&self->steps.kept);
        operands_release(&self->memory);
        /* A host or a tool in this process takes memory of its own. */
        if (self->device->opened.use == USE_TIMING)
            account_for_memory(self, out);
    }
    if (!in_process && !doomed && changed_state(self))
        out->restart = true;
    params_release(self->params);
    cJSON_Delete(self->state_before);
    cJSON_Delete(self->request);
    if (self->allocating && doomed)
        abandoned = self;
    else
        free(self);
}
