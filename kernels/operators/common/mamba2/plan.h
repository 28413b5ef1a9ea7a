/* plan.h: what the operator.c files of the two Mamba-2 operators share. */
#ifndef KB_COMMON_MAMBA2_PLAN_H
#define KB_COMMON_MAMBA2_PLAN_H

#include <math.h>

#include "common/declare.h"
#include "common/hopper/needs.h"
#include "common/mamba2/shape.h"

/* The limits keep every tensor's size in bytes within 63 bits. */
#define MAMBA2_PARAMS(...)                                                                         \
    {"batch", "Sequences", KB_INT, .default_json = "1", .min = 1, .max = 4096},                    \
        {"heads",    "Heads, a multiple of groups", KB_INT, .default_json = "64", .min = 1,        \
         .max = 1024},                                                                             \
        {"groups", "Groups of heads that share their B and C",                                     \
         KB_INT,   .default_json = "1",                                                            \
         .min = 1, .max = 1024},                                                                   \
        {"t",      "Tokens in a sequence, a multiple of chunk",                                    \
         KB_INT,   .default_json = "1024",                                                         \
         .min = 1, .max = 0x1p20},                                                                 \
        {"chunk", "Tokens in a chunk", KB_INT, .default_json = "256", .min = 1, .max = 4096},      \
        {"p", "Head size", KB_INT, .default_json = "64", .min = 1, .max = 512},                    \
        {"n", "State size", KB_INT, .default_json = "128", .min = 1, .max = 512},                  \
        {"dtype", "Type of every tensor", KB_CHOICE, .default_json = "\"fp16\"",                   \
         .choices = CHOICES("fp16", "bf16")},                                                      \
    {                                                                                              \
        "inputs", "How the inputs are generated", KB_CHOICE,                                       \
            .default_json = "\"normal\"", .choices = CHOICES("normal", "upstream" __VA_ARGS__)     \
    }

static inline kb_status mamba2_check_shape(kb_call *call, const mamba2_shape *s)
{
    if (s->heads % s->groups != 0)
        return kb_fail(call, KB_UNSUPPORTED, "heads (%d) must be a multiple of groups (%d)",
                       s->heads, s->groups);
    if (s->t % s->chunk != 0)
        return kb_fail(call, KB_UNSUPPORTED, "t (%d) must be a multiple of chunk (%d)", s->t,
                       s->chunk);
    return KB_OK;
}

/* A token's log decay is uniform between 0 and minus this value. With `upstream` inputs the state
 * fades within 20 tokens, so a kernel could drop most of a chunk and still pass. */
static inline double mamba2_steepest_step(const kb_call *call)
{
    return call->params[INPUTS].integer == UPSTREAM ? 1 : 0.01;
}

/* Declares dt and da. da is generated as per-token log decays, which the operator's `draw` sums. */
static inline void mamba2_declare_steps(const kb_call *call, kb_plan *plan, int dt, int da)
{
    const mamba2_shape s = mamba2_shape_of(call);
    KB_TENSOR(plan, dt, KB_INPUT, s.dtype, s.batch, s.heads, s.chunks, s.chunk)->draw =
        (kb_draw){KB_UNIFORM, .scale = 1};
    KB_TENSOR(plan, da, KB_INPUT, s.dtype, s.batch, s.heads, s.chunks, s.chunk)->draw =
        (kb_draw){KB_UNIFORM, .scale = -mamba2_steepest_step(call)};
}

/* About the expected sum of (decay * dt)^2 over the tokens of a chunk. */
static inline double mamba2_squared_weights(const kb_call *call)
{
    return fmin((double)call->params[CHUNK].integer, 1 + 1 / mamba2_steepest_step(call)) / 3;
}

/* Tensor cores take 16-bit operands, so a correct kernel rounds each term up to three times and the
 * sum once. With u the unit roundoff, one rounding costs about 0.42 u on average, and four cost
 * 0.84 u. Where terms cancel, the error scales with their root sum of squares, with a long tail. */
static inline kb_tolerance mamba2_tolerance(kb_dtype dtype, double squared_terms)
{
    const double u = dtype == KB_BF16 ? 0x1p-8 : 0x1p-11;
    return (kb_tolerance){.rtol = 4 * u, .atol = 8 * u * sqrt(squared_terms), .norm = 1.5 * u};
}

/* The reference checks about 2^32 multiply-adds. At the default sizes that is every head and token
 * of 16 chunks or more, and takes well under a second on a GPU. */
static inline void mamba2_set_work(kb_plan *plan, double bytes, double flops)
{
    plan->bytes = bytes;
    plan->flops = flops;
    plan->arithmetic = KB_TENSOR_CORES_16;
    plan->checked_share = fmin(1, 0x1p33 / flops);
}

static inline kb_status mamba2_tuned_needs(kb_call *call, kb_needs *needs)
{
    (void)needs;
    const mamba2_shape s = mamba2_shape_of(call);
    const struct {
        const char *name;
        int32_t size, most;
    } sizes[] = {{"chunk", s.chunk, TILE_CHUNK}, {"p", s.p, TILE_P}, {"n", s.n, TILE_N}};
    for (size_t i = 0; i < sizeof sizes / sizeof sizes[0]; i++)
        if (sizes[i].size > sizes[i].most || sizes[i].size % TILE_MULTIPLE != 0)
            return kb_fail(call, KB_UNSUPPORTED,
                           "tuned takes %s in multiples of %d up to %d, not %d", sizes[i].name,
                           TILE_MULTIPLE, sizes[i].most, sizes[i].size);
    if (mamba2_tile_count(&s) > 1 << 30)
        return kb_fail(call, KB_UNSUPPORTED, "tuned takes batch * heads * t / chunk up to 2^30");
    return require_hopper(call);
}

#endif
