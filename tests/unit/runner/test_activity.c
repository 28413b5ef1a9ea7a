/* From a GPU's records to samples. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "kbench_math.h"
#include "runner/kernel_times.h"

enum { SAMPLES = 3 };
enum { FLUSH, BEGIN, MAIN, SIDE, END, PER_SAMPLE };

typedef struct {
    activity items[SAMPLES * PER_SAMPLE];
    activity_list list;
    sample samples[SAMPLES];
} trace;

/* Each sample has a kernel from 300 to 400 and, on another stream, a copy from 350 to 600. */
static void record(trace *into, uint32_t first_id)
{
    static const activity one[PER_SAMPLE] = {
        [FLUSH] = {ACTIVITY_KERNEL, "flush", .start_ns = 1, .end_ns = 100},
        [BEGIN] = {ACTIVITY_BEGIN_MARKER, "begin", .start_ns = 100, .end_ns = 200},
        [MAIN] = {ACTIVITY_KERNEL, "_Z4mainPf", .start_ns = 300, .end_ns = 400},
        [SIDE] = {ACTIVITY_MEMCPY, "copy", .stream_id = 1, .start_ns = 350, .end_ns = 600},
        [END] = {ACTIVITY_END_MARKER, "end", .start_ns = 700, .end_ns = 800},
    };
    for (uint32_t i = 0; i < SAMPLES * PER_SAMPLE; i++) {
        into->items[i] = one[i % PER_SAMPLE];
        into->items[i].correlation_id = first_id + i;
        into->items[i].start_ns += 1000ULL * (i / PER_SAMPLE);
        into->items[i].end_ns += 1000ULL * (i / PER_SAMPLE);
    }
    into->list = (activity_list){.items = into->items, .count = (size_t)SAMPLES * PER_SAMPLE};
}

static activity_summary summarise(trace *of)
{
    return activity_to_samples(&of->list, 2, of->samples, SAMPLES);
}

static void sample_spans_every_stream_in_whatever_order_records_arrive(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < 50; seed++) {
        trace seen;
        record(&seen, seed % 2 ? UINT32_MAX - 6 : 1);
        for (size_t i = 1; i < seen.list.count; i++) {
            const size_t other = kb_random_bits(seed, i) % (i + 1);
            const activity moved = seen.items[i];
            seen.items[i] = seen.items[other];
            seen.items[other] = moved;
        }
        const activity_summary summary = summarise(&seen);
        assert_false(summary.incomplete);
        assert_false(summary.unordered);
        assert_int_equal(seen.list.count, 2 * SAMPLES);
        for (size_t i = 0; i < SAMPLES; i++) {
            assert_int_equal(seen.samples[i].span_ns, 300);
            assert_int_equal(seen.samples[i].busy_ns, 350);
            assert_int_equal(seen.samples[i].lead_ns, 100);
        }
    }
}

static void losing_any_record_of_a_sample_spoils_the_batch(void **state)
{
    (void)state;
    for (size_t lost = 0; lost < (size_t)SAMPLES * PER_SAMPLE; lost++) {
        trace seen;
        record(&seen, 1);
        seen.items[lost] = seen.items[--seen.list.count];
        assert_int_equal(summarise(&seen).incomplete, lost % PER_SAMPLE != FLUSH);
    }
}

static void zero_stamps_and_counted_drops_spoil_the_batch(void **state)
{
    (void)state;
    trace seen;
    record(&seen, 1);
    seen.items[PER_SAMPLE + MAIN].start_ns = seen.items[PER_SAMPLE + MAIN].end_ns = 0;
    assert_true(summarise(&seen).incomplete);
    record(&seen, 1);
    seen.list.dropped_count = 1;
    assert_true(summarise(&seen).incomplete);
}

static void work_that_outlasts_its_marker_still_belongs_to_its_launch(void **state)
{
    (void)state;
    trace seen;
    record(&seen, 1);
    seen.items[SIDE].end_ns = 1500;
    assert_true(summarise(&seen).unordered);
    assert_int_equal(seen.samples[0].span_ns, 1200);
    assert_int_equal(seen.samples[1].span_ns, 300);
}

static void kernels_named_like_the_markers_leave_no_span(void **state)
{
    (void)state;
    trace seen;
    record(&seen, 1);
    assert_true(activity_to_samples(&seen.list, 0, seen.samples, SAMPLES - 1).incomplete);
    assert_int_equal(seen.samples[0].span_ns, 0);
}

static void markers_clock_stands_in_where_the_records_fall_short(void **state)
{
    (void)state;
    sample whole = {.span_ns = 200}, partial = {.span_ns = 9}, empty = {0};
    activity_reconcile(&whole, 205, 10);
    activity_reconcile(&partial, 217, 10);
    activity_reconcile(&empty, 3, 10);
    assert_true(whole.span_ns == 200 && !whole.untraced);
    assert_true(partial.span_ns == 217 && partial.untraced);
    assert_true(empty.span_ns == 3 && empty.untraced);
}

static void samples_may_differ_in_their_kernels(void **state)
{
    (void)state;
    trace seen;
    record(&seen, 1);
    seen.items[PER_SAMPLE + SIDE] = seen.items[0];
    const activity_summary summary = activity_to_samples(&seen.list, 0, seen.samples, SAMPLES);
    assert_false(summary.incomplete);
    assert_int_equal(seen.samples[1].span_ns, 100);
    assert_int_equal(seen.samples[2].span_ns, 300);

    kernel_times kernels = {0};
    outcome out = outcome_new();
    for (size_t i = 0; i < SAMPLES; i++)
        kernel_times_add(&kernels, seen.items + summary.first[i],
                         summary.first[i + 1] - summary.first[i]);
    kernel_times_report(&kernels, &out);
    const cJSON *flag = json_get(out.result, "flags")->child;
    assert_int_equal(cJSON_GetArraySize(json_get(out.result, "kernels")), 2);
    assert_string_equal(json_string(flag, "code"), "varying_kernels");
    kernel_times_release(&kernels);
    cJSON_Delete(out.result);
}

static void kernel_names_are_demangled(void **state)
{
    (void)state;
    trace seen;
    record(&seen, 1);
    cJSON *described = activity_describe(&seen.items[MAIN], 0, 100);
    assert_string_equal(json_string(described, "name"), "main(float*)");
    cJSON_Delete(described);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sample_spans_every_stream_in_whatever_order_records_arrive),
        cmocka_unit_test(losing_any_record_of_a_sample_spoils_the_batch),
        cmocka_unit_test(zero_stamps_and_counted_drops_spoil_the_batch),
        cmocka_unit_test(work_that_outlasts_its_marker_still_belongs_to_its_launch),
        cmocka_unit_test(kernels_named_like_the_markers_leave_no_span),
        cmocka_unit_test(markers_clock_stands_in_where_the_records_fall_short),
        cmocka_unit_test(samples_may_differ_in_their_kernels),
        cmocka_unit_test(kernel_names_are_demangled),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
