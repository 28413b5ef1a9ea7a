/* mma.cuh: mma.sync on one warp, acc[16 x 8] += A[16 x K] * B[K x 8], with the register layouts of
 * the PTX manual. With g = lane / 4 and t = lane % 4, `acc` is four floats: columns 2t and 2t + 1
 * of row g, and then of row g + 8. */
#ifndef KB_COMMON_MMA_CUH
#define KB_COMMON_MMA_CUH

#include <stdint.h>

#define KB_MMA(shape, operands, ...)                                                               \
    asm("mma.sync.aligned." shape ".f32 {%0, %1, %2, %3}, " operands ", {%0, %1, %2, %3};"         \
        : "+f"(acc[0]), "+f"(acc[1]), "+f"(acc[2]), "+f"(acc[3])                                   \
        : __VA_ARGS__)

/* K = 16. */
__device__ __forceinline__ void mma_bf16(float *acc, const uint32_t (&a)[4], const uint32_t (&b)[2])
{
    KB_MMA("m16n8k16.row.col.f32.bf16.bf16", "{%4, %5, %6, %7}, {%8, %9}", "r"(a[0]), "r"(a[1]),
           "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]));
}

/* K = 8. The tensor cores ignore the low 13 bits of each operand. */
__device__ __forceinline__ void mma_tf32(float *acc, const uint32_t (&a)[4], const uint32_t (&b)[2])
{
    KB_MMA("m16n8k8.row.col.f32.tf32.tf32", "{%4, %5, %6, %7}, {%8, %9}", "r"(a[0]), "r"(a[1]),
           "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]));
}

__device__ __forceinline__ uint32_t round_to_tf32(float value)
{
    uint32_t bits;
    asm("cvt.rna.tf32.f32 %0, %1;" : "=r"(bits) : "f"(value));
    return bits;
}

#endif
