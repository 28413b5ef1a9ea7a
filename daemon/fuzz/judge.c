#include "fuzz/judge.h"

#include "base/text.h"
#include "util/strv.h"

/* Independent errors add in quadrature. The total grows by this factor if perturbing the inputs
 * moves the answer slightly more than the impl's own error does. */
#define EXPLAINED_GROWTH 1.5

/* Past this norm error nothing is left of the answer, and its largest error cannot grow further. */
#define UNSTABLE_NORM_ERROR 0.5

#define PLAIN_IMPL "simple"

enum { OTHER_SEEDS = 2 };

static probe launch(fuzz_judge *self, const fuzz_input *input, const char *impl)
{
    return probe_run(self->prober, input, (probe_request){.impl = impl, .limit_s = self->limit_s});
}

/* Finds an impl that does the plain math, which is the reference in working precision. The Python
 * runner builds "kbench.plain" from an operator's reference. */
static const char *plain_math(fuzz_judge *self)
{
    const char *judged = case_read(self->ordinary->base).impl;
    for (const char *const *name = STRV("kbench.plain", PLAIN_IMPL);
         *name && !self->looked_for_plain && !self->plain && !text_equal(*name, judged); name++) {
        probe tried = launch(self, self->ordinary, *name);
        self->plain = probe_has_passed(&tried) ? *name : NULL;
        probe_free(&tried);
    }
    self->looked_for_plain = true;
    return self->plain;
}

static input_verdict judge_plain_math(fuzz_judge *self, const fuzz_input *input)
{
    if (!plain_math(self))
        return INPUT_SKIPPED;
    probe plain = launch(self, input, self->plain);
    const input_verdict verdict =
        probe_has_passed(&plain)                                             ? INPUT_PASSED
        : probe_has_failed(&plain) && plain.outcome.reason != REASON_TIMEOUT ? INPUT_UNFAIR
                                                                             : INPUT_SKIPPED;
    probe_free(&plain);
    return verdict;
}

/* Absolute errors are compared, since relative ones saturate at 1 however far the reference moves.
 * The largest error must grow too, or a few wrong elements would hide in a large output. */
static bool is_explained(output_errors own, output_errors perturbed)
{
    return perturbed.distance >= EXPLAINED_GROWTH * own.distance &&
           (perturbed.max_abs_error >= EXPLAINED_GROWTH * own.max_abs_error ||
            perturbed.norm_error >= UNSTABLE_NORM_ERROR);
}

/* A tolerance is chosen for the operator's default inputs. Other inputs can amplify rounding
 * errors, as a large mean does through cancellation. The plain math does not show that, since it
 * keeps everything in fp32. */
static bool is_ill_conditioned(fuzz_judge *self, const fuzz_input *input, const probe *seen)
{
    probe perturbed =
        probe_run(self->prober, input, (probe_request){.perturb = true, .limit_s = self->limit_s});
    bool explained = true;
    output_errors own;
    for (int i = 0; (own = probe_output_errors(seen, i)).exists; i++)
        explained &= own.passed || is_explained(own, probe_output_errors(&perturbed, i));
    explained |= perturbed.has_reference && !perturbed.reference_fits;
    probe_free(&perturbed);
    return explained;
}

/* The reference may have caused the timeout. It counts as a hang only if the plain math finishes in
 * time and the impl also exceeds the suite's own timeout. */
static input_verdict judge_timeout(fuzz_judge *self, const fuzz_input *input, probe *seen)
{
    if (input == self->ordinary)
        return INPUT_FAULT; /* It has had the suite's timeout, and `run` would fail it. */
    if (judge_plain_math(self, input) != INPUT_PASSED)
        return INPUT_SKIPPED;
    probe_free(seen);
    *seen = probe_run(self->prober, input, (probe_request){0});
    seen->plain_math_passed = true;
    return seen->outcome.reason == REASON_TIMEOUT ? INPUT_FAULT : INPUT_SKIPPED;
}

/* An operator's only impl is the kernel to be tested, whatever its name. */
static bool is_the_plain_math(fuzz_judge *self)
{
    return self->has_other_impls && !plain_math(self) &&
           text_equal(case_read(self->ordinary->base).impl, PLAIN_IMPL);
}

static bool is_fair(fuzz_judge *self, const fuzz_input *input, probe *seen)
{
    const result_verdict verdict = seen->outcome.verdict;
    const bool altered = input->values.count > 0;
    if (seen->has_reference && !seen->reference_fits)
        return false;
    const bool is_numerical = verdict == VERDICT_MISMATCH || verdict == VERDICT_NONFINITE ||
                              seen->outcome.reason == REASON_EXCEPTION;
    if (altered && is_numerical && is_the_plain_math(self))
        return false;
    if (verdict == VERDICT_MISMATCH && altered && is_ill_conditioned(self, input, seen))
        return false;
    const input_verdict plain = judge_plain_math(self, input);
    seen->plain_math_passed = plain == INPUT_PASSED;
    /* Without plain math or a reference, the correct answer to altered values may not be finite. */
    if (plain == INPUT_SKIPPED && !seen->has_reference)
        return verdict != VERDICT_NONFINITE || !altered;
    return plain != INPUT_UNFAIR;
}

input_verdict judge_input(fuzz_judge *self, const fuzz_input *input, probe *seen)
{
    *seen = launch(self, input, NULL);
    if (!probe_has_failed(seen))
        return probe_has_passed(seen) ? INPUT_PASSED : INPUT_SKIPPED;
    const input_verdict verdict = seen->outcome.reason == REASON_TIMEOUT
                                      ? judge_timeout(self, input, seen)
                                  : is_fair(self, input, seen) ? INPUT_FAULT
                                                               : INPUT_UNFAIR;
    /* An interrupted probe does not show that the input is unfair. */
    return self->prober->status == EXECUTOR_DONE ? verdict : INPUT_SKIPPED;
}

bool judge_is_same_fault(const probe *a, const probe *b)
{
    return a->outcome.verdict == b->outcome.verdict && a->outcome.reason == b->outcome.reason;
}

bool judge_fault_repeats(fuzz_judge *self, const fuzz_input *input, const probe *seen)
{
    fuzz_input other = *input;
    bool repeats = true;
    for (int i = 0; repeats && i < OTHER_SEEDS; i++) {
        other.seed++;
        probe again;
        repeats =
            judge_input(self, &other, &again) == INPUT_FAULT && judge_is_same_fault(seen, &again);
        probe_free(&again);
    }
    return repeats;
}
