/* launch.cuh: building and launching a kernel that only Hopper can run. */
#ifndef KB_HOPPER_LAUNCH_CUH
#define KB_HOPPER_LAUNCH_CUH

#include "common/lanes.cuh"
#include "kbench_math.h"

/* Wrap a kernel's body in `if constexpr (HOPPER_CODE)`, so that it compiles for sm_90a only. */
#ifdef __CUDA_ARCH_FEAT_SM90_ALL
constexpr bool HOPPER_CODE = true;
#else
constexpr bool HOPPER_CODE = false;
#endif

constexpr int WARPGROUP_THREADS = 128;

/* The CTA's dynamic shared memory as one struct, aligned to 1024 bytes for the 128-byte swizzle. */
template <typename T> __device__ __forceinline__ T &shared_memory_as()
{
    extern __shared__ __align__(1024) uint8_t dynamic_shared[];
    return *reinterpret_cast<T *>(dynamic_shared);
}

/* For wgmma, the compiler must know that the index is the same in all lanes. */
__device__ __forceinline__ int warpgroup_index()
{
    return uniform(int(threadIdx.x) / WARPGROUP_THREADS);
}

/* Move registers from producer to consumer warpgroups. Every thread of a warpgroup calls the same
 * one of these two, and the two calls must be in the branches of a single if/else. */
template <int REGISTERS> __device__ __forceinline__ void shrink_registers_to()
{
    asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(REGISTERS));
}

template <int REGISTERS> __device__ __forceinline__ void grow_registers_to()
{
    asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(REGISTERS));
}

/* Programmatic dependent launch. Once every CTA of a kernel has called allow_next_launch(), the
 * next kernel may start if its launch_shape has `starts_early`. A thread of that kernel must call
 * wait_for_previous_kernel() before it touches anything that the first kernel writes. */
__device__ __forceinline__ void allow_next_launch()
{
    asm volatile("griddepcontrol.launch_dependents;");
}

__device__ __forceinline__ void wait_for_previous_kernel()
{
    asm volatile("griddepcontrol.wait;" ::: "memory");
}

struct launch_shape {
    dim3 grid;
    int threads;
    size_t shared_bytes;
    unsigned cluster_blocks = 1; /* along x */
    bool starts_early = false;
};

template <typename Args>
kb_status launch_on_hopper(kb_call *call, void (*kernel)(Args), launch_shape shape,
                           const Args &args)
{
    cudaFuncAttributes built = {};
    cudaError_t error = cudaFuncGetAttributes(&built, kernel);
    if (error == cudaSuccess && built.ptxVersion != 90)
        return kb_fail(call, KB_UNSUPPORTED, "tuned needs a Hopper GPU and a build for sm_90a");
    if (error == cudaSuccess)
        error = cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                                     int(shape.shared_bytes));
    cudaLaunchAttribute attributes[2] = {};
    unsigned count = 0;
    if (shape.cluster_blocks > 1) {
        attributes[count].id = cudaLaunchAttributeClusterDimension;
        attributes[count++].val.clusterDim = {shape.cluster_blocks, 1, 1};
    }
    if (shape.starts_early) {
        attributes[count].id = cudaLaunchAttributeProgrammaticStreamSerialization;
        attributes[count++].val.programmaticStreamSerializationAllowed = 1;
    }
    const cudaLaunchConfig_t config = {shape.grid,         dim3(unsigned(shape.threads)),
                                       shape.shared_bytes, cudaStream_t(call->stream),
                                       attributes,         count};
    return kb_cuda_status(call, error ? error : cudaLaunchKernelEx(&config, kernel, args));
}

#endif
