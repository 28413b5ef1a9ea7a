#include "fuzz/probe.h"

#include <math.h>

#include "base/text.h"
#include "model/accuracy.h"

static cJSON *case_for(const fuzz_input *input, probe_request request)
{
    cJSON *definition = fuzz_input_case(input);
    cJSON *asked = json_object_at(json_object_at(definition, "settings"), "fuzz");
    json_set_bool(asked, "plan_only", request.plan_only);
    json_set_bool(asked, "perturb", request.perturb);
    if (request.impl)
        json_set_string(definition, "impl", request.impl);
    if (request.limit_s > 0) {
        const bench_case own = case_read(definition);
        json_set_number(definition, "timeout_s", fmin(own.timeout_s, request.limit_s));
        /* Another shape may have to be compiled and tuned. */
        json_set_number(definition, "prepare_timeout_s",
                        fmin(own.prepare_timeout_s, 3 * request.limit_s));
    }
    return definition;
}

static probe probe_read(cJSON *detail)
{
    const bench_result result = result_read(detail);
    const cJSON *plan = json_get(detail, "plan"), *fits = json_get(detail, "reference_fits");
    return (probe){
        .outcome = result.outcome,
        .message = json_string(detail, "message"),
        .tolerance_used = json_number(json_get(detail, "accuracy"), "tolerance_used", INFINITY),
        .has_reference = fits != NULL,
        .reference_fits = cJSON_IsTrue(fits),
        .is_planned = plan != NULL,
        .bytes = json_number(plan, "bytes", INFINITY),
        .flops = json_number(plan, "flops", INFINITY),
        .largest_elements = json_number(plan, "largest_elements", INFINITY),
        .is_fraction = json_get(plan, "is_fraction"),
        .detail = detail,
    };
}

probe probe_run(prober *self, const fuzz_input *input, probe_request request)
{
    if (self->status != EXECUTOR_DONE)
        return (probe){.outcome = {.status = STATUS_SKIPPED, .reason = REASON_CANCELLED}};
    cJSON *definition = case_for(input, request), *results = NULL;
    const bench_case wanted = case_read(definition);
    self->status = case_runner_run_alone(self->runner, &wanted, &results, &self->err);
    const probe done = probe_read(cJSON_DetachItemFromArray(results, 0));
    cJSON_Delete(results);
    cJSON_Delete(definition);
    return done;
}

void probe_free(probe *done)
{
    cJSON_Delete(done->detail);
    *done = (probe){0};
}

bool probe_has_passed(const probe *done)
{
    /* With a reference, it is unchecked because only a loose tolerance let the answer through. */
    return done->outcome.verdict == VERDICT_PASS ||
           (done->outcome.verdict == VERDICT_UNCHECKED && !done->has_reference);
}

bool probe_has_failed(const probe *done)
{
    return done->outcome.status == STATUS_ERROR || verdict_has_failed(done->outcome.verdict);
}

output_errors probe_output_errors(const probe *done, int index)
{
    const checked_output output = accuracy_output_at(json_get(done->detail, "accuracy"), index);
    const char *name = output.name;
    return (output_errors){
        .exists = name != NULL,
        .passed = output.passed,
        .distance = name ? json_number(json_get(done->detail, "distances"), name, NAN) : NAN,
        .max_abs_error = output.max_abs_error,
        .norm_error = output.norm_error,
    };
}
