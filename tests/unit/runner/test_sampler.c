/* The sampler against a timer that follows a script. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/nvml.h"
#include "base/order.h"
#include "kbench_math.h"
#include "runner/host_cost.h"
#include "runner/sampler.h"

#define NO_CAP_NS 1e18
#define TRUE_NS 100000.0

typedef struct {
    double noise;            /* relative to the true time */
    int first_bad, last_bad; /* these batches read twice as long, and say why */
    batch_report bad;
    double shorter_by_ns;
    bool sustained;
    double heats_up_ns; /* before this much load, samples are a tenth shorter */
    int slow_every;     /* one sample in so many takes three times as long */
    int untraced_every;
} script;

static script playing;
static int batches_taken;
static uint64_t draws;
static double played_ns;

static bool take(sample *samples, size_t count, batch_report *report, outcome *out)
{
    (void)out;
    const int batch = batches_taken++;
    const bool bad = batch >= playing.first_bad && batch <= playing.last_bad && playing.last_bad;
    *report = bad ? playing.bad : (batch_report){0};
    for (size_t i = 0; i < count; i++) {
        double ns = (TRUE_NS - playing.shorter_by_ns) * (bad ? 2 : 1) *
                    exp(playing.noise * kb_random_normal(7, draws++));
        ns *= played_ns < playing.heats_up_ns ? 0.9 : 1;
        ns *= playing.slow_every && draws % (uint64_t)playing.slow_every == 0 ? 3 : 1;
        const bool untraced =
            playing.untraced_every && draws % (uint64_t)playing.untraced_every == 0;
        samples[i] =
            (sample){.span_ns = ns, .busy_ns = ns, .untraced = untraced || report->incomplete};
        played_ns += ns;
    }
    return true;
}

static int64_t now_ns(void)
{
    return (int64_t)played_ns;
}

static void report(outcome *out)
{
    (void)out;
}

static double tick_ns(void)
{
    return 32;
}

static outcome play(script wanted, double time_cap_ns)
{
    static const timer scripted = {.take = take,
                                   .now_ns = now_ns,
                                   .has_pace = true,
                                   .report = report,
                                   .tick_ns = tick_ns,
                                   .largest_batch = TIMER_MAX_BATCH};
    playing = wanted;
    batches_taken = 0;
    played_ns = 0;
    outcome out = outcome_new();
    sampler_run(&scripted,
                &(settings){.sample_time_ns = time_cap_ns, .sustained = wanted.sustained}, &out);
    return out;
}

static double field(const outcome *out, const char *key)
{
    return json_number(out->result, key, NAN);
}

static const char *first_flag(const outcome *out)
{
    const char *code = json_string(cJSON_GetArrayItem(json_get(out->result, "flags"), 0), "code");
    return code ? code : "none";
}

static void quiet_kernel_takes_few_samples_and_noisy_one_more(void **state)
{
    (void)state;
    const outcome quiet = play((script){.noise = 0.0005}, NO_CAP_NS);
    const outcome noisy = play((script){.noise = 0.02}, NO_CAP_NS);
    assert_int_equal(field(&quiet, "samples"), 20);
    assert_true(field(&noisy, "samples") > 100);
    assert_true(field(&noisy, "ci_high_ns") <= 1.0025 * field(&noisy, "median_ns"));
    assert_true(field(&noisy, "ci_low_ns") >= 0.9975 * field(&noisy, "median_ns"));
    assert_string_equal(first_flag(&noisy), "none");
    cJSON_Delete(quiet.result);
    cJSON_Delete(noisy.result);
}

static void short_kernel_takes_more_samples_however_quiet(void **state)
{
    (void)state;
    const outcome out = play((script){.shorter_by_ns = TRUE_NS - 2000}, NO_CAP_NS);
    assert_int_equal(field(&out, "samples"), 100);
    cJSON_Delete(out.result);
}

static void result_cut_off_by_the_time_cap_says_so(void **state)
{
    (void)state;
    const outcome out = play((script){.noise = 0.2}, 0);
    assert_int_equal(field(&out, "samples"), 6);
    assert_string_equal(first_flag(&out), "unconverged");
    cJSON_Delete(out.result);
}

static void stated_interval_holds_the_true_median_despite_stopping_early(void **state)
{
    (void)state;
    int held = 0;
    for (int i = 0; i < 400; i++) {
        const outcome out = play((script){.noise = 0.008}, NO_CAP_NS);
        held += field(&out, "ci_low_ns") <= TRUE_NS && TRUE_NS <= field(&out, "ci_high_ns");
        cJSON_Delete(out.result);
    }
    assert_in_range(held, 368, 400);
}

static void spoiled_or_throttled_batches_are_taken_again(void **state)
{
    (void)state;
    const batch_report causes[] = {
        {.spoiled = "idle"}, {.incomplete = true}, {.throttle_reasons = NVML_HARDWARE_THERMAL}};
    for (size_t i = 0; i < 3; i++) {
        const outcome out =
            play((script){.first_bad = 1, .last_bad = 2, .bad = causes[i]}, NO_CAP_NS);
        assert_true(field(&out, "median_ns") == TRUE_NS);
        assert_int_equal(json_integer(json_get(out.result, "conditions"), "retaken_samples", 0),
                         40);
        assert_string_equal(first_flag(&out), "none");
        cJSON_Delete(out.result);
    }
}

static void batches_that_stay_spoiled_are_an_error_and_no_figure(void **state)
{
    (void)state;
    const outcome out = play((script){.last_bad = 1000, .bad.spoiled = "idle"}, NO_CAP_NS);
    assert_string_equal(json_string(out.result, "reason"), "timer");
    assert_null(json_get(out.result, "median_ns"));
    assert_int_equal(out.retry, RETRY_SAME);
    cJSON_Delete(out.result);
}

static void lasting_throttling_is_flagged(void **state)
{
    (void)state;
    const outcome out =
        play((script){.last_bad = 1000, .bad.throttle_reasons = NVML_SOFTWARE_THERMAL}, NO_CAP_NS);
    assert_string_equal(first_flag(&out), "throttled");
    cJSON_Delete(out.result);
}

static void records_that_stay_lost_give_a_flagged_figure_and_a_fresh_process(void **state)
{
    (void)state;
    const outcome out = play((script){.last_bad = 1000, .bad.incomplete = true}, NO_CAP_NS);
    assert_true(field(&out, "median_ns") == 2 * TRUE_NS);
    assert_string_equal(first_flag(&out), "untraced_work");
    assert_true(out.restart);
    cJSON_Delete(out.result);
}

static void untraced_work_is_flagged_unless_it_is_a_rare_stall(void **state)
{
    (void)state;
    const outcome often = play((script){.untraced_every = 2}, NO_CAP_NS);
    const outcome rarely = play((script){.untraced_every = 20}, NO_CAP_NS);
    assert_string_equal(first_flag(&often), "untraced_work");
    assert_string_equal(first_flag(&rarely), "none");
    cJSON_Delete(often.result);
    cJSON_Delete(rarely.result);
}

static void power_cap_bit_is_recorded_and_costs_no_samples(void **state)
{
    (void)state;
    const outcome out = play(
        (script){
            .noise = 0.02, .first_bad = 2, .last_bad = 2, .bad.throttle_reasons = NVML_POWER_CAP},
        NO_CAP_NS);
    const cJSON *conditions = json_get(out.result, "conditions");
    assert_string_equal(cJSON_GetStringValue(json_get(conditions, "throttle_reasons")->child),
                        "power_cap");
    assert_null(json_get(conditions, "retaken_samples"));
    assert_string_equal(first_flag(&out), "none");
    cJSON_Delete(out.result);
}

static void sustained_figure_is_the_mean_after_the_device_has_heated_up(void **state)
{
    (void)state;
    const double usual_ns = 2e6;
    const outcome out = play((script){.sustained = true,
                                      .shorter_by_ns = TRUE_NS - usual_ns,
                                      .heats_up_ns = 3e9,
                                      .slow_every = 4},
                             1e6);
    assert_float_equal(field(&out, "median_ns") / usual_ns, 1.5, 0.005);
    assert_true(field(&out, "ci_low_ns") <= 1.5 * usual_ns);
    assert_true(field(&out, "ci_high_ns") >= 1.5 * usual_ns);
    assert_true(field(&out, "samples") * field(&out, "median_ns") > 3.9e9);
    assert_string_equal(first_flag(&out), "none");
    cJSON_Delete(out.result);
}

static void host_cost_has_an_interval_and_is_flagged_above_the_gpus_time(void **state)
{
    (void)state;
    static host_cost calls;
    for (int i = 0; i < 100; i++) {
        host_cost_add(&calls, 10001 + i * 37 % 100);
        assert_int_equal(host_cost_is_precise(&calls), i >= 19);
    }
    outcome slow_gpu = outcome_new(), fast_gpu = outcome_new();
    host_cost_report(&calls, 10100, &slow_gpu);
    host_cost_report(&calls, 10000, &fast_gpu);
    assert_true(field(&slow_gpu, "host_ns") == 10050.5);
    assert_int_equal(field(&slow_gpu, "host_ci_low_ns"), 10040);
    assert_int_equal(field(&slow_gpu, "host_ci_high_ns"), 10061);
    assert_string_equal(first_flag(&slow_gpu), "none");
    assert_string_equal(first_flag(&fast_gpu), "cpu_bound");
    cJSON_Delete(slow_gpu.result);
    cJSON_Delete(fast_gpu.result);
}

/* Ranks from the binomial table: the 95% interval of 100 values runs from the 40th to the 61st. */
static void interval_has_the_ranks_of_the_binomial_table(void **state)
{
    (void)state;
    static const int table[][3] = {{1, 1, 1},   {6, 1, 6},     {9, 2, 8},
                                   {20, 6, 15}, {100, 40, 61}, {5000, 2431, 2570}};
    static double ranks[5000];
    for (int i = 0; i < 5000; i++)
        ranks[i] = i + 1;
    for (size_t row = 0; row < sizeof table / sizeof table[0]; row++) {
        const order_interval interval = order_median_interval(ranks, (size_t)table[row][0]);
        assert_int_equal(interval.low, table[row][1]);
        assert_int_equal(interval.high, table[row][2]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(quiet_kernel_takes_few_samples_and_noisy_one_more),
        cmocka_unit_test(short_kernel_takes_more_samples_however_quiet),
        cmocka_unit_test(result_cut_off_by_the_time_cap_says_so),
        cmocka_unit_test(stated_interval_holds_the_true_median_despite_stopping_early),
        cmocka_unit_test(spoiled_or_throttled_batches_are_taken_again),
        cmocka_unit_test(batches_that_stay_spoiled_are_an_error_and_no_figure),
        cmocka_unit_test(lasting_throttling_is_flagged),
        cmocka_unit_test(records_that_stay_lost_give_a_flagged_figure_and_a_fresh_process),
        cmocka_unit_test(untraced_work_is_flagged_unless_it_is_a_rare_stall),
        cmocka_unit_test(power_cap_bit_is_recorded_and_costs_no_samples),
        cmocka_unit_test(sustained_figure_is_the_mean_after_the_device_has_heated_up),
        cmocka_unit_test(host_cost_has_an_interval_and_is_flagged_above_the_gpus_time),
        cmocka_unit_test(interval_has_the_ranks_of_the_binomial_table),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
