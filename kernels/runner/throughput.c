#include "runner/throughput.h"

#include <math.h>

#include "base/text.h"

/* Pure reads beat a copy by about a tenth, and clocks vary; beyond this nothing explains a figure.
 */
#define IMPOSSIBLE_MARGIN 1.25

/* NaN where the limit is unknown. A rate in tera-units a second is thousands a nanosecond. */
static double min_time_ns(double work, const cJSON *limits, const char *rate)
{
    return work / (1e3 * json_number(limits, rate, NAN));
}

static double tensor_time_ns(const kb_plan *plan, const cJSON *limits)
{
    const double speed = plan->arithmetic == KB_TENSOR_CORES_8 ? 2 : 1;
    return min_time_ns(plan->flops / speed, limits, "tensor_tflop_per_s");
}

/* Only what cannot come from L2 or stay there counts, and any math may use the tensor cores. */
static void flag_if_impossible(const kb_plan *plan, const kb_device *facts, const cJSON *limits,
                               cache_mode cache, outcome *out)
{
    const double median_ns = json_number(out->result, "median_ns", NAN);
    const double cached_bytes = (double)facts->l2_bytes * (cache == CACHE_WARM ? 2 : 1);
    const double memory_ns = min_time_ns(plan->bytes - cached_bytes, limits, "copy_tb_per_s");
    const double min_ns = fmax(memory_ns, tensor_time_ns(plan, limits));
    if (median_ns * IMPOSSIBLE_MARGIN < min_ns)
        outcome_flag(out, "too_fast",
                     "this device needs %s for the operator's %s: work was skipped, ran outside "
                     "the timed span, or is counted too high",
                     text_duration(min_ns).text, min_ns == memory_ns ? "bytes" : "FLOPs");
}

void throughput_report(const kb_plan *plan, const kb_device *facts, const cJSON *limits,
                       cache_mode cache, outcome *out)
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
    const double memory_ns = min_time_ns(plan->bytes, limits, "copy_tb_per_s");
    const double compute_ns = plan->arithmetic == KB_FP32_CORES
                                  ? min_time_ns(plan->flops, limits, "fp32_tflop_per_s")
                                  : tensor_time_ns(plan, limits);
    const double min_ns = fmax(memory_ns, compute_ns);
    /* Without the tensor rate, memory would pass for the bound of every matrix kernel. */
    const bool lacks_rate = isnan(compute_ns) && plan->arithmetic != KB_FP32_CORES;
    if (min_ns > 0 && !lacks_rate) {
        json_set_number(result, "share_of_limit", min_ns / median_ns);
        json_set_string(result, "bound", min_ns == memory_ns ? "memory" : "compute");
        json_set(result, "limits", json_copy(limits));
    }
    if (facts->kind == KB_CUDA) /* A CPU's caches are not flushed, so it has no such bound. */
        flag_if_impossible(plan, facts, limits, cache, out);
}
