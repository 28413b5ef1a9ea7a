#include "runner/precision.h"

#include "base/alloc.h"

/* One rounding to nearest leaves a norm error of about 0.2 epsilon. A product of two truncated
 * operands, which is what tensor cores make of fp32, leaves 0.8, and a chain of products more. */
#define MIN_EPSILONS 0.1
#define MAX_EPSILONS 1.6

/* Rounding errors are either roughly normal or proportional to their element. The second bound is
 * on the peak error over the largest element, in multiples of the norm error. A few wrong elements
 * exceed both bounds, even if each is off by no more than a rounding. */
#define MAX_PEAK_TO_RMS 12.0
#define MAX_PEAK_TO_NORM 8.0

/* Truncation shrinks all elements by a common factor, but about 0.4 of its error is noise. A wrong
 * constant, such as n - 1 in place of n, leaves no noise. */
#define MIN_NOISE_SHARE 0.2

/* Each is tried only for an output that has more bits, and whose tolerance does not allow for it.
 */
static const struct {
    const char *name, *cause;
    int fraction_bits;
    double norm; /* to ask for */
} precisions[] = {
    {"fp32", "", 23, 1e-6},
    {"TF32 or fp16", " Triton's tl.dot takes fp32 as TF32 unless input_precision=\"ieee\".", 10,
     3e-3},
    {"bf16", "", 7, 2e-2},
};

static int fraction_bits_of(kb_dtype dtype)
{
    return dtype == KB_F64 ? 52 : dtype == KB_F32 ? 23 : dtype == KB_F16 ? 10 : 0;
}

static bool is_noise(const error_totals *totals, double norm_error)
{
    const double rms_error = sqrt(totals->error_squares / (double)totals->count);
    const double common_squares =
        totals->error_times_expected * totals->error_times_expected / totals->expected_squares;
    return (totals->max_abs_error <= MAX_PEAK_TO_RMS * rms_error ||
            totals->max_abs_error <= MAX_PEAK_TO_NORM * norm_error * totals->largest_expected) &&
           common_squares <= (1 - MIN_NOISE_SHARE * MIN_NOISE_SHARE) * totals->error_squares;
}

precision_note precision_explain(const char *output, const kb_tensor *declared,
                                 const accuracy *judged)
{
    precision_note note = {""};
    for (size_t i = 0; i < COUNT_OF(precisions) && !note.text[0]; i++) {
        const double epsilon = ldexp(1, -precisions[i].fraction_bits);
        if (precisions[i].fraction_bits < fraction_bits_of(declared->dtype) &&
            declared->tolerance.norm < precisions[i].norm &&
            judged->norm_error >= MIN_EPSILONS * epsilon &&
            judged->norm_error <= MAX_EPSILONS * epsilon &&
            judged->block_error <= BLOCK_NORM_SLACK * precisions[i].norm &&
            is_noise(&judged->totals, judged->norm_error))
            snprintf(note.text, sizeof note.text,
                     ". The errors look like rounding to %s: if that is intended, give %.64s the "
                     "tolerance norm=%g.%s",
                     precisions[i].name, output, precisions[i].norm, precisions[i].cause);
    }
    return note;
}
