/* exp2.cuh: an approximate 2^x in one instruction. Subnormals are flushed to zero. */
#ifndef KB_COMMON_EXP2_CUH
#define KB_COMMON_EXP2_CUH

__device__ __forceinline__ float quick_exp2(float x)
{
    float power;
    asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(power) : "f"(x));
    return power;
}

#endif
