/* tuned.cuh: what the impl `tuned` refuses, and its launches, for an operator's tuned.cu. */
#ifndef KB_COMMON_NORM_TUNED_CUH
#define KB_COMMON_NORM_TUNED_CUH

#include "kbench_math.h"
#include "layouts.cuh"

constexpr bool CENTRED = NORM_CENTRED;
constexpr int GRADIENTS = 1 + CENTRED;
/* Dynamic shared memory for the teams' partial dw and db, at the end of the backward pass. */
constexpr int DYNAMIC_BYTES = GRADIENTS * BLOCK_COLUMNS * sizeof(float);

/* Checks the loaded kernel and not the device, since Hopper can also run a build for an older
 * GPU. */
static bool has_clusters()
{
    static const bool built_for_hopper = [] {
        cudaFuncAttributes built = {};
        return cudaFuncGetAttributes(&built, norm_backward<float, CENTRED>) == cudaSuccess &&
               built.ptxVersion >= 90;
    }();
    return built_for_hopper;
}

template <typename T> static T *data_of(const kb_call *call, int tensor)
{
    return CENTRED || tensor < BIAS ? static_cast<T *>(call->tensors[tensor].data) : nullptr;
}

template <typename T> static cudaError_t launch_forward(kb_call *call, const norm_shape &shape)
{
    const forward_layout layout = forward_layout_of(shape, CENTRED);
    const forward_args args = {.x = data_of<chunk>(call, X),
                               .w = data_of<chunk>(call, W),
                               .bias = data_of<chunk>(call, BIAS),
                               .y = data_of<chunk>(call, Y),
                               .mu = data_of<float>(call, MU),
                               .rstd = data_of<float>(call, RSTD),
                               .m = shape.m,
                               .row_chunks = row_chunks_of(shape),
                               .rows_ahead = layout.rows_ahead,
                               .n = float(shape.n),
                               .eps = float(shape.eps),
                               .evict_first = output_fits_l2(shape)};
    const auto kernel = layout.chunks == 2   ? norm_forward<T, CENTRED, 2>
                        : layout.chunks == 4 ? norm_forward<T, CENTRED, 4>
                                             : norm_forward<T, CENTRED, FORWARD_MAX_CHUNKS>;
    kernel<<<divide_up(shape.m, layout.block_rows), dim3(layout.row_threads, layout.block_rows), 0,
             cudaStream_t(call->stream)>>>(args);
    return cudaGetLastError();
}

template <typename T>
static backward_args<T> backward_args_of(const kb_call *call, const norm_shape &shape,
                                         const backward_layout &layout)
{
    return {.x = data_of<chunk>(call, X),
            .dy = data_of<chunk>(call, DY),
            .w = data_of<chunk>(call, W),
            .mu = data_of<float>(call, MU),
            .rstd = data_of<float>(call, RSTD),
            .dx = data_of<chunk>(call, DX),
            .gradients = {.partials = static_cast<float *>(call->workspace),
                          .dw = data_of<T>(call, DW),
                          .db = data_of<T>(call, DB),
                          .n = shape.n},
            .m = uint32_t(shape.m),
            .row_chunks = uint32_t(row_chunks_of(shape)),
            .strip_chunks = uint32_t(divide_up(row_chunks_of(shape), layout.cluster_blocks)),
            .rows_ahead = uint32_t(layout.rows_ahead),
            .per_n = 1 / float(shape.n),
            .evict_first = output_fits_l2(shape)};
}

/* The kernel ends with a grid-wide barrier, so the launch is cooperative and has no more CTAs than
 * can be resident at once. */
template <typename T> static cudaError_t launch_backward(kb_call *call, const norm_shape &shape)
{
    const auto kernel = norm_backward<T, CENTRED>;
    const backward_layout layout = backward_layout_of(shape, has_clusters());
    const unsigned blocks = layout.cluster_blocks;
    cudaLaunchAttribute attributes[] = {
        {.id = cudaLaunchAttributeCooperative, .val = {.cooperative = 1}},
        {.id = cudaLaunchAttributeClusterDimension, .val = {.clusterDim = {blocks, 1, 1}}}};
    cudaLaunchConfig_t config = {.gridDim = {blocks, call->device->sm_count / blocks},
                                 .blockDim = dim3(layout.team_threads, layout.teams),
                                 .dynamicSmemBytes = DYNAMIC_BYTES,
                                 .stream = cudaStream_t(call->stream),
                                 .attrs = attributes,
                                 .numAttrs = blocks > 1 ? 2U : 1U};
    int fitting = config.gridDim.y;
    cudaError_t error =
        cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, DYNAMIC_BYTES);
    if (error == cudaSuccess && blocks > 1)
        error = cudaOccupancyMaxActiveClusters(&fitting, kernel, &config);
    if (error != cudaSuccess)
        return error;
    config.gridDim.y = min(config.gridDim.y, unsigned(min(fitting, shape.m)));
    return cudaLaunchKernelEx(&config, kernel, backward_args_of<T>(call, shape, layout));
}

template <typename T> static cudaError_t launch_pass(kb_call *call, const norm_shape &shape)
{
    return shape.backward ? launch_backward<T>(call, shape) : launch_forward<T>(call, shape);
}

kb_status norm_tuned_launch(kb_call *call)
{
    const norm_shape shape = norm_shape_of(call);
    const auto launch = shape.dtype == KB_F32    ? launch_pass<float>
                        : shape.dtype == KB_BF16 ? launch_pass<__nv_bfloat16>
                                                 : launch_pass<__half>;
    return kb_cuda_status(call, launch(call, shape));
}

kb_status norm_tuned_needs(kb_call *call, kb_needs *needs)
{
    const norm_shape shape = norm_shape_of(call);
    const int multiple = int(sizeof(chunk) / kb_dtype_bytes(shape.dtype));
    const int longest = shape.backward ? MAX_CLUSTER_BLOCKS * BLOCK_COLUMNS
                                       : FORWARD_MAX_THREADS * FORWARD_MAX_CHUNKS * multiple;
    if (shape.n % multiple != 0)
        return kb_fail(call, KB_UNSUPPORTED,
                       "tuned loads vectors of %d elements, and n (%d) is not a multiple of that",
                       multiple, shape.n);
    if (shape.n > longest)
        return kb_fail(call, KB_UNSUPPORTED,
                       "tuned holds a row on chip, so it takes n up to %d here, not %d", longest,
                       shape.n);
    if (!shape.backward)
        return KB_OK;
    if (shape.n > BLOCK_COLUMNS && !has_clusters())
        return kb_fail(call, KB_UNSUPPORTED, "tuned needs Hopper for gradients with n above %d",
                       BLOCK_COLUMNS);
    if (int64_t(shape.m) * row_chunks_of(shape) > INT32_MAX)
        return kb_fail(call, KB_UNSUPPORTED, "tuned takes gradients of an x under 32 GiB");
    const int clusters =
        call->device->sm_count / backward_layout_of(shape, has_clusters()).cluster_blocks;
    needs->workspace_bytes = int64_t(sizeof(float)) * clusters * GRADIENTS * shape.n;
    needs->shared_memory_bytes = DYNAMIC_BYTES + sizeof(team_sums<BACKWARD_MAX_THREADS>) +
                                 BLOCK_COLUMNS * kb_dtype_bytes(shape.dtype);
    return KB_OK;
}

#endif
