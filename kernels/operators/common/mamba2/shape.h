/* shape.h: the params that mamba2_chunk_state and mamba2_chunk_scan have in common. */
#ifndef KB_COMMON_MAMBA2_SHAPE_H
#define KB_COMMON_MAMBA2_SHAPE_H

#include "kbench.h"

/* In the order of MAMBA2_PARAMS. An operator may add choices of INPUTS after NORMAL and
 * UPSTREAM. */
enum { BATCH, HEADS, GROUPS, TOKENS, CHUNK, HEAD_SIZE, STATE_SIZE, DTYPE, INPUTS, PARAM_COUNT };
enum { NORMAL, UPSTREAM };

/* The tile sizes of the `tuned` kernels. Smaller sizes are padded to these, and must be multiples
 * of 8 elements because TMA strides are multiples of 16 bytes. */
enum { TILE_CHUNK = 256, TILE_P = 64, TILE_N = 128, TILE_MULTIPLE = 8 };

typedef struct {
    int32_t batch, heads, groups, t, chunk, p, n;
    int32_t chunks; /* in one sequence */
    int32_t group_heads;
    kb_dtype dtype;
} mamba2_shape;

static inline mamba2_shape mamba2_shape_of(const kb_call *call)
{
    const kb_value *params = call->params;
    mamba2_shape shape;
    shape.batch = (int32_t)params[BATCH].integer;
    shape.heads = (int32_t)params[HEADS].integer;
    shape.groups = (int32_t)params[GROUPS].integer;
    shape.t = (int32_t)params[TOKENS].integer;
    shape.chunk = (int32_t)params[CHUNK].integer;
    shape.p = (int32_t)params[HEAD_SIZE].integer;
    shape.n = (int32_t)params[STATE_SIZE].integer;
    shape.chunks = shape.t / shape.chunk;
    shape.group_heads = shape.heads / shape.groups;
    shape.dtype = params[DTYPE].integer == 0 ? KB_F16 : KB_BF16;
    return shape;
}

/* A tile is one chunk of one head. Tiles are independent of each other. */
static inline int64_t mamba2_tile_count(const mamba2_shape *shape)
{
    return (int64_t)shape->batch * shape->chunks * shape->heads;
}

#endif
