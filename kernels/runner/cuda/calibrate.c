/* The GPU's measured peak rates: the best of a few runs of each kernel of limits.cu. Each runs for
 * hundreds of microseconds, so events are exact enough. */
#include <stdlib.h>

#include "runner/cuda/gpu.h"
#include "runner/cuda/kernels.h"

#define COPY_BYTES ((int64_t)2 << 30)
#define L2_PASSES 256
#define TRIES 5
#define MAX_WAKING_ROUNDS 200
#define STEADY_CHANGE 0.002

typedef struct {
    void *memory;
    int64_t bytes;
} copy_buffer;

static double copy_by_kernel(copy_buffer buffer)
{
    return launch_copy_limit(buffer.memory, buffer.bytes, gpu.stream);
}

static double copy_by_driver(copy_buffer buffer)
{
    gpu_note(cudaMemcpyAsync((char *)buffer.memory + buffer.bytes / 2, buffer.memory,
                             (size_t)buffer.bytes / 2, cudaMemcpyDeviceToDevice, gpu.stream));
    return (double)buffer.bytes;
}

static double read_memory(copy_buffer buffer)
{
    return launch_read_limit(buffer.memory, buffer.bytes, 1, gpu.stream);
}

static double write_memory(copy_buffer buffer)
{
    gpu_note(cudaMemsetAsync(buffer.memory, 0x5A, (size_t)buffer.bytes, gpu.stream));
    return (double)buffer.bytes;
}

/* A quarter of L2 stays there even where each of two partitions holds a copy. */
static double read_l2(copy_buffer buffer)
{
    return launch_read_limit(buffer.memory, gpu.facts->l2_bytes / 4, L2_PASSES, gpu.stream);
}

static double fp32_math(copy_buffer unused)
{
    (void)unused;
    return launch_fp32_limit(gpu.facts, gpu.scratch, gpu.stream);
}

static double tensor_math(copy_buffer unused)
{
    (void)unused;
    return launch_tensor_limit(gpu.facts, gpu.scratch, gpu.stream);
}

static double fp16_accumulate_math(copy_buffer unused)
{
    (void)unused;
    return launch_fp16_accumulate_limit(gpu.facts, gpu.scratch, gpu.stream);
}

/* In tera-units a second, to four digits; 0 if it cannot be measured. */
static double best_rate(double (*launch)(copy_buffer), copy_buffer buffer)
{
    cudaEvent_t marks[TRIES + 1] = {0};
    double work = 0, best = 0;
    for (int i = 0; i <= TRIES; i++) {
        gpu_note(cudaEventCreate(&marks[i]));
        work = launch(buffer);
        gpu_note(cudaEventRecord(marks[i], gpu.stream));
    }
    gpu_note(cudaStreamSynchronize(gpu.stream));
    for (int i = 0; i < TRIES; i++) {
        float ms = 0;
        if (gpu_note(cudaEventElapsedTime(&ms, marks[i], marks[i + 1])) && ms > 0)
            best = fmax(best, work / ms / 1e9);
    }
    for (int i = 0; i <= TRIES; i++)
        cudaEventDestroy(marks[i]);
    char digits[32];
    snprintf(digits, sizeof digits, "%.4g", best);
    return strtod(digits, NULL);
}

/* An idle GPU raises its clocks in steps once it has work. */
static void wake_up(void)
{
    double last = 0;
    for (int round = 0; round < MAX_WAKING_ROUNDS; round++) {
        const double rate = best_rate(fp32_math, (copy_buffer){0});
        if (rate <= (1 + STEADY_CHANGE) * last)
            return;
        last = rate;
    }
}

static void set_if_measured(cJSON *limits, const char *key, double rate)
{
    if (rate > 0)
        json_set_number(limits, key, rate);
}

bool gpu_calibrate(cJSON *limits, int64_t free_bytes, kb_error *err)
{
    wake_up();
    launch_await_clock(gpu.stream); /* It learns the clock before any heavy load. */
    copy_buffer buffer = {.bytes = COPY_BYTES};
    while (buffer.bytes > free_bytes / 2)
        buffer.bytes /= 2;
    /* A smaller copy would measure the cache. */
    if (buffer.bytes >= 8 * gpu.facts->l2_bytes)
        buffer.memory = cuda_backend.allocate(buffer.bytes);
    if (buffer.memory) {
        const kb_view source = {.data = buffer.memory, .dtype = KB_F32, .end = buffer.bytes / 4};
        cuda_backend.draw(&source, (kb_draw){KB_UNIFORM, 1, 0}, 0);
        set_if_measured(limits, "copy_tb_per_s",
                        fmax(best_rate(copy_by_kernel, buffer), best_rate(copy_by_driver, buffer)));
        set_if_measured(limits, "read_tb_per_s", best_rate(read_memory, buffer));
        set_if_measured(limits, "l2_tb_per_s", best_rate(read_l2, buffer));
        set_if_measured(limits, "write_tb_per_s", best_rate(write_memory, buffer));
        cuda_backend.release(buffer.memory);
    }
    set_if_measured(limits, "fp32_tflop_per_s", best_rate(fp32_math, buffer));
    const double tensor_rate = best_rate(tensor_math, buffer);
    set_if_measured(limits, "tensor_tflop_per_s", tensor_rate);
    /* GeForce GPUs are twice as fast with fp16 accumulators, and the others no faster. */
    if (tensor_rate > 0)
        set_if_measured(limits, "tensor_fp16_accumulate_tflop_per_s",
                        fmax(tensor_rate, best_rate(fp16_accumulate_math, buffer)));
    return gpu_finish(err) || error_prefix(err, "cannot measure the GPU's limits");
}
