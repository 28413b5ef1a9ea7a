#include "runner/throughput.h"

#include <math.h>

#include "base/text.h"

/* The peak rates are measured on random data. Data that toggles fewer bits lets the tensor cores
 * run at a clock up to an eighth higher. Nothing explains a rate above that. */
#define TOO_FAST_SHARE 1.15

typedef struct {
    double written_bytes, omitted_bytes;
    bool reads_8_bits, reads_fp16;
} tensor_totals;

static tensor_totals add_up_tensors(const kb_plan *plan, int count, uint32_t omitted_outputs)
{
    tensor_totals totals = {0};
    for (int i = 0; i < count; i++) {
        const kb_tensor *tensor = &plan->tensors[i];
        const kb_dtype dtype = tensor->dtype;
        const double bytes = (double)kb_element_count(tensor) * (double)kb_dtype_bytes(dtype);
        if (tensor->role == KB_OUTPUT)
            *(omitted_outputs >> i & 1 ? &totals.omitted_bytes : &totals.written_bytes) += bytes;
        if (tensor->role == KB_IN_PLACE)
            totals.written_bytes += bytes;
        if (tensor->role == KB_INPUT || tensor->role == KB_IN_PLACE) {
            totals.reads_8_bits |= kb_dtype_bytes(dtype) == 1;
            totals.reads_fp16 |= dtype == KB_F16;
        }
    }
    return totals;
}

/* NaN where the limit is unknown. */
static double limit_of(const cJSON *limits, const char *name)
{
    return json_number(limits, name, NAN);
}

/* A rate in tera-units a second is thousands a nanosecond. */
static double min_time_ns(double work, double rate)
{
    return work / (1e3 * rate);
}

/* Every byte passes through L2, at least half of them in one direction. Stores that are still there
 * at the end never reach memory within the span, and neither do reads from a warm L2. */
static double memory_time_ns(const kb_plan *plan, const tensor_totals *tensors, double l2_bytes,
                             const cJSON *limits, cache_mode cache)
{
    const double bytes = fmax(0, plan->bytes - tensors->omitted_bytes);
    const double cached_bytes =
        fmin(tensors->written_bytes, l2_bytes) + (cache == CACHE_WARM ? l2_bytes : 0);
    const double memory_rate =
        fmax(limit_of(limits, "copy_tb_per_s"),
             fmax(limit_of(limits, "read_tb_per_s"), limit_of(limits, "write_tb_per_s")));
    return fmax(min_time_ns(fmax(0, bytes - cached_bytes), memory_rate),
                min_time_ns(bytes / 2, limit_of(limits, "l2_tb_per_s")));
}

/* The fastest instructions that the operator's inputs allow. Those on 8 bits do twice the work. */
static double tensor_rate(const kb_plan *plan, const tensor_totals *tensors, const cJSON *limits)
{
    const double plain = limit_of(limits, "tensor_tflop_per_s");
    const double fp16 = fmax(plain, limit_of(limits, "tensor_fp16_accumulate_tflop_per_s"));
    if (plan->arithmetic == KB_TENSOR_CORES_8 || tensors->reads_8_bits)
        return 2 * fp16;
    return tensors->reads_fp16 ? fp16 : plain;
}

/* An impl may use the tensor cores although its operator does not expect it to. */
static double compute_time_ns(const kb_plan *plan, const tensor_totals *tensors,
                              const cJSON *limits, double measured_ns)
{
    const double fp32_ns = min_time_ns(plan->flops, limit_of(limits, "fp32_tflop_per_s"));
    if (plan->arithmetic == KB_FP32_CORES && fp32_ns <= measured_ns)
        return fp32_ns;
    return plan->flops > 0 ? min_time_ns(plan->flops, tensor_rate(plan, tensors, limits)) : 0;
}

bool throughput_report(const kb_plan *plan, int tensor_count, uint32_t omitted_outputs,
                       const kb_device *facts, const cJSON *limits, cache_mode cache, outcome *out)
{
    cJSON *result = out->result;
    const double median_ns = json_number(result, "median_ns", NAN);
    if (plan->bytes > 0) {
        json_set_number(result, "bytes", plan->bytes);
        json_set_number(result, "tb_per_s", plan->bytes / median_ns / 1e3);
    }
    if (plan->flops > 0) {
        json_set_number(result, "flops", plan->flops);
        json_set_number(result, "tflop_per_s", plan->flops / median_ns / 1e3);
    }
    const tensor_totals tensors = add_up_tensors(plan, tensor_count, omitted_outputs);
    const double memory_ns =
        plan->bytes > 0 ? memory_time_ns(plan, &tensors, (double)facts->l2_bytes, limits, cache)
                        : 0;
    const double compute_ns = compute_time_ns(plan, &tensors, limits, median_ns);
    const double min_ns = fmax(memory_ns, compute_ns);
    /* If one peak rate is unknown, the other alone would be mistaken for the roofline. */
    if (min_ns > 0 && !isnan(memory_ns) && !isnan(compute_ns)) {
        json_set_number(result, "share_of_limit", min_ns / median_ns);
        json_set_string(result, "bound", min_ns == memory_ns ? "memory" : "compute");
        json_set(result, "limits", json_copy(limits));
    }
    const bool too_fast = min_ns > TOO_FAST_SHARE * median_ns;
    if (too_fast)
        outcome_flag(out, "too_fast",
                     "this device needs %s for the operator's %s: work was skipped, ran outside "
                     "the timed span, or its declared count is too high",
                     text_duration(min_ns).text, min_ns == memory_ns ? "bytes" : "FLOPs");
    return too_fast;
}
