/* The faults that only a GPU can have. */
#include "faulty/faulty.h"
#include "kbench_math.h"

static __global__ void store_to(float *address)
{
    *address = 1;
}

static __global__ void wait_for(uint64_t ns)
{
    uint64_t start_ns, now_ns;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(start_ns));
    do
        asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now_ns));
    while (now_ns - start_ns < ns);
}

static __global__ void exchange_without_barrier()
{
    __shared__ volatile unsigned cells[2 * 32];
    cells[threadIdx.x] = threadIdx.x;
    cells[threadIdx.x] = cells[threadIdx.x ^ 32];
}

/* The race affects no output, so only Compute Sanitizer can detect it. */
kb_status faulty_shared_race(kb_call *call)
{
    exchange_without_barrier<<<1, 2 * 32, 0, (cudaStream_t)call->stream>>>();
    return faulty_launch(call, FAULT_NONE);
}

kb_status faulty_illegal_address(kb_call *call)
{
    store_to<<<1, 1, 0, (cudaStream_t)call->stream>>>(nullptr);
    return kb_cuda_status(call, cudaGetLastError());
}

/* Runs far past any time limit of `selftest`, but does end, in case nothing is left to kill it. */
kb_status faulty_endless_kernel(kb_call *call)
{
    wait_for<<<1, 1, 0, (cudaStream_t)call->stream>>>(120'000'000'000);
    return kb_cuda_status(call, cudaGetLastError());
}

/* Spends most of its time on a second stream, which a timer that watches one stream would miss. */
kb_status faulty_side_stream(kb_call *call)
{
    static cudaStream_t side;
    if (!side && cudaStreamCreateWithFlags(&side, cudaStreamNonBlocking) != cudaSuccess)
        return kb_cuda_status(call, cudaGetLastError());
    wait_for<<<1, 1, 0, side>>>(FAULTY_SIDE_STREAM_NS);
    return faulty_launch(call, FAULT_NONE);
}

kb_status faulty_uncapturable(kb_call *call)
{
    const kb_status status = faulty_launch(call, FAULT_NONE);
    return status ? status
                  : kb_cuda_status(call, cudaStreamSynchronize((cudaStream_t)call->stream));
}

kb_status faulty_idle(kb_call *)
{
    return KB_OK;
}
