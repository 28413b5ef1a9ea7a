/* One thread polls %globaltimer. It reads the start time first and stores before it waits, so that
 * loading the arguments and writing the output fall inside the known time. */
#include "kbench_math.h"
#include "spin/spin.h"

static __global__ void spin_watch_timer(int64_t *waited, int64_t ns)
{
    int64_t start_ns, now_ns;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(start_ns)::"memory");
    *waited = ns;
    do
        asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now_ns)::"memory");
    while (now_ns - start_ns < ns);
}

kb_status spin_on_gpu(kb_call *call)
{
    spin_watch_timer<<<1, 1, 0, (cudaStream_t)call->stream>>>(
        (int64_t *)call->tensors[SPIN_WAITED].data, call->params[SPIN_NS].integer);
    return kb_cuda_status(call, cudaGetLastError());
}
