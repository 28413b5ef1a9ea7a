/* Shares of the limit, with the limits of an H100. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <math.h>

#include "runner/throughput.h"

#define MB 1000000
#define MEMORY "\"copy_tb_per_s\": 3, \"read_tb_per_s\": 3.2, \"l2_tb_per_s\": 8"
#define H100 "{" MEMORY ", \"fp32_tflop_per_s\": 65, \"tensor_tflop_per_s\": 950}"
#define GEFORCE                                                                                    \
    "{" MEMORY ", \"tensor_tflop_per_s\": 150, \"tensor_fp16_accumulate_tflop_per_s\": 300}"

typedef struct {
    const char *limits;
    double read_mb, written_mb, flops, us;
    kb_dtype dtype;
    kb_arithmetic arithmetic;
    cache_mode cache;
    bool omitted;
} measured;

static void expect(measured given, double share, bool too_fast)
{
    kb_tensor tensors[2] = {0};
    kb_plan plan = {.tensors = tensors,
                    .bytes = (given.read_mb + given.written_mb) * MB,
                    .flops = given.flops,
                    .arithmetic = given.arithmetic};
    KB_TENSOR(&plan, 0, KB_INPUT, given.dtype,
              (int64_t)given.read_mb * MB / kb_dtype_bytes(given.dtype));
    KB_TENSOR(&plan, 1, KB_OUTPUT, KB_U8, (int64_t)given.written_mb * MB);
    cJSON *limits = json_parse(given.limits);
    outcome out = outcome_new();
    json_set_number(out.result, "median_ns", given.us * 1e3);
    throughput_report(&plan, 2, given.omitted ? 2 : 0, &(kb_device){.l2_bytes = (int64_t)50 * MB},
                      limits, given.cache, &out);
    assert_float_equal(json_number(out.result, "share_of_limit", -1), share, 1e-3);
    assert_int_equal(json_get(out.result, "flags") != NULL, too_fast);
    cJSON_Delete(limits);
    cJSON_Delete(out.result);
}

static void reads_are_held_to_the_read_rate(void **state)
{
    (void)state;
    expect((measured){H100, .read_mb = 3200, .us = 1000}, 1, false);
    expect((measured){H100, .read_mb = 32, .us = 5}, 2, true);
}

static void stores_that_fit_in_l2_cost_no_memory_traffic(void **state)
{
    (void)state;
    expect((measured){H100, .read_mb = 32, .written_mb = 32, .us = 20}, 0.5, false);
    expect((measured){H100, .written_mb = 370, .us = 100}, 1, false);
    expect((measured){H100, .read_mb = 32, .written_mb = 900, .us = 10, .omitted = true}, 1, false);
}

static void what_never_leaves_l2_is_held_to_its_rate(void **state)
{
    (void)state;
    expect((measured){H100, .written_mb = 8, .us = 2}, 0.25, false);
    expect((measured){H100, .read_mb = 32, .us = 5, .cache = CACHE_WARM}, 0.4, false);
}

static void the_inputs_choose_the_tensor_rate(void **state)
{
    (void)state;
    measured gemm = {H100, .flops = 1425e9, .us = 1000, .arithmetic = KB_TENSOR_CORES_16};
    gemm.dtype = KB_BF16;
    expect(gemm, 1.5, true);
    gemm.dtype = KB_E4M3;
    expect(gemm, 0.75, false);
    gemm.limits = GEFORCE;
    gemm.flops = 240e9;
    expect(gemm, 0.4, false);
    gemm.dtype = KB_F16;
    expect(gemm, 0.8, false);
    gemm.dtype = KB_BF16;
    expect(gemm, 1.6, true);
}

static void an_impl_that_beats_the_fp32_cores_is_held_to_the_tensor_cores(void **state)
{
    (void)state;
    expect((measured){H100, .flops = 32.5e9, .us = 1000}, 0.5, false);
    expect((measured){H100, .flops = 380e9, .us = 1000}, 0.4, false);
}

static void there_is_no_share_where_a_limit_is_unknown(void **state)
{
    (void)state;
    expect((measured){"{}", .read_mb = 32, .us = 1}, -1, false);
    expect((measured){"{" MEMORY "}", .read_mb = 32, .flops = 1e9, .us = 20}, -1, false);
    expect((measured){"{" MEMORY "}", .read_mb = 32, .flops = 1e9, .us = 5}, -1, true);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reads_are_held_to_the_read_rate),
        cmocka_unit_test(stores_that_fit_in_l2_cost_no_memory_traffic),
        cmocka_unit_test(what_never_leaves_l2_is_held_to_its_rate),
        cmocka_unit_test(the_inputs_choose_the_tensor_rate),
        cmocka_unit_test(an_impl_that_beats_the_fp32_cores_is_held_to_the_tensor_cores),
        cmocka_unit_test(there_is_no_share_where_a_limit_is_unknown),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
