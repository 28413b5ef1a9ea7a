/* plan.h: the params, inputs, tolerances and shape checks that gdn_decode and gdn_mtp share. */
#ifndef GDN_STEP_PLAN_H
#define GDN_STEP_PLAN_H

#include <inttypes.h>

#include "common/declare.h"
#include "common/gdn_step/step.h"

/* Every shared param except LAYOUT. The limits keep batch * hv under 2^31, and keep both within the
 * maximum grid dimensions. */
#define GDN_PARAMS                                                                                 \
    [BATCH] = {"batch", "Sequences", KB_INT, .default_json = "1", .min = 1, .max = 65535},         \
    [H] = {"h", "Query and key heads", KB_INT, .default_json = "16", .min = 1, .max = 4096},       \
    [HV] = {"hv",       "Value heads, a multiple of h", KB_INT, .default_json = "32", .min = 1,    \
            .max = 4096},                                                                          \
    [DK] = {"dk",       "Head dimension of q and k", KB_INT, .default_json = "128", .min = 1,      \
            .max = 4096},                                                                          \
    [DV] = {"dv", "Head dimension of v", KB_INT, .default_json = "128", .min = 1, .max = 4096},    \
    [L2NORM] = {"l2norm", "Normalise q and k inside the kernel", KB_BOOL, .default_json = "true"}, \
    [SCALE] = {"scale",     "Scale of the output; dk^-0.5 if left out",                            \
               KB_FLOAT,    .optional = true,                                                      \
               .min = 1e-3, .max = 1e2},                                                           \
    [DTYPE] = {"dtype", "Type of q, k, v, a, b and out", KB_CHOICE, .default_json = "\"bf16\"",    \
               .choices = CHOICES("bf16", "fp16")},                                                \
    [STATE_STRIDE] = {"state_stride",                                                              \
                      "Elements from one sequence's state to the next; dense if left out",         \
                      KB_INT,                                                                      \
                      .optional = true,                                                            \
                      .min = 1,                                                                    \
                      .max = 0x1p40},                                                              \
    [INPUTS] = {"inputs", "How the inputs are generated", KB_CHOICE, .default_json = "\"normal\"", \
                .choices = CHOICES("normal", "small_gates", "zero_q", "zero_k", "tiny_keys",       \
                                   "gates_near_20", "gates_at_100")}

/* Every shared tensor except STATE, which each operator names differently. */
#define GDN_TENSOR_NAMES                                                                           \
    [Q] = "q", [K] = "k", [V] = "v", [A] = "a", [B] = "b", [A_LOG] = "a_log",                      \
    [DT_BIAS] = "dt_bias", [OUT] = "out"

static inline kb_dtype gdn_dtype(const kb_call *call)
{
    return call->params[DTYPE].integer == 0 ? KB_BF16 : KB_F16;
}

/* Elements in one sequence's state. */
static inline int64_t gdn_state_elements(const gdn_shape *s)
{
    return (int64_t)s->hv * s->dk * s->dv;
}

/* The bytes of q, k, v, a, b and out for one token. */
static inline double gdn_token_bytes(const kb_call *call, const gdn_shape *s)
{
    return 2.0 * (s->h * s->dk + s->hv * s->dv + s->hv) * (double)kb_dtype_bytes(gdn_dtype(call));
}

static inline void gdn_declare_state(kb_plan *plan, const gdn_shape *s, kb_role role,
                                     int64_t sequences)
{
    const int64_t rows = s->keys_first ? s->dk : s->dv, columns = s->keys_first ? s->dv : s->dk;
    kb_tensor *state = KB_TENSOR(plan, STATE, role, KB_F32, sequences, s->hv, rows, columns);
    state->slice_rank = 2;
    state->strides[0] = s->state_stride;
    state->strides[1] = rows * columns;
    state->strides[2] = columns;
    state->strides[3] = 1;
}

/* Centres a + dt_bias on `centre`, with an a_log that keeps the decay near 1/2. Under a standard
 * normal a_log a large gate would wipe the state, and a wrong softplus could not show. */
static inline void gdn_centre_gates(kb_tensor *tensors, double centre)
{
    tensors[A].draw.offset = centre;
    tensors[A_LOG].draw = (kb_draw){KB_NORMAL, .scale = 0.1, .offset = log(M_LN2 / centre)};
}

static inline void gdn_choose_draws(kb_tensor *tensors, int64_t inputs)
{
    if (inputs == ZERO_Q || inputs == ZERO_K)
        tensors[inputs == ZERO_Q ? Q : K].draw = (kb_draw){KB_CONSTANT, .offset = 0};
    /* With zero keys the new state is only the decayed old one, so the decay must not be near 0. */
    if (inputs == SMALL_GATES || inputs == ZERO_K)
        tensors[A].draw.scale = tensors[A_LOG].draw.scale = tensors[DT_BIAS].draw.scale = 0.1;
    if (inputs == GATES_NEAR_20 || inputs == GATES_AT_100)
        gdn_centre_gates(tensors, inputs == GATES_NEAR_20 ? GDN_SOFTPLUS_LIMIT : 100);
}

/* fp32 arithmetic leaves an error of about 1e-7 in the state, and a state kept in 16 bits has 2e-4
 * or more. The state's elements are of order 1, so the terms of `out` are of order scale * |q|. */
static inline void gdn_set_tolerances(kb_tensor *tensors, const gdn_shape *s, int64_t inputs)
{
    const double fp32_slack = 1e-5;
    const double q_length = inputs == ZERO_Q ? 0 : s->l2norm ? 1 : sqrt(s->dk);
    /* fp16 subnormals are 2^-24 apart, however small the output is. */
    const double min_step = tensors[OUT].dtype == KB_F16 && q_length > 0 ? 0x1p-24 : 0;
    tensors[STATE].tolerance =
        (kb_tolerance){.rtol = fp32_slack, .atol = fp32_slack, .norm = fp32_slack};
    tensors[OUT].tolerance =
        rounded_once(tensors[OUT].dtype, fp32_slack * s->scale * q_length + min_step);
}

/* Call it once the tensors are declared. Refuses params that contradict each other, and sets the
 * input distributions and tolerances. */
static inline kb_status gdn_finish_plan(kb_call *call, kb_plan *plan, const gdn_shape *s)
{
    if (s->hv % s->h != 0)
        return kb_fail(call, KB_UNSUPPORTED, "hv (%d) must be a multiple of h (%d)", s->hv, s->h);
    if (s->state_stride < gdn_state_elements(s))
        return kb_fail(call, KB_UNSUPPORTED,
                       "state_stride (%" PRId64 ") must be at least hv * dk * dv (%" PRId64 ")",
                       s->state_stride, gdn_state_elements(s));
    gdn_choose_draws(plan->tensors, call->params[INPUTS].integer);
    gdn_set_tolerances(plan->tensors, s, call->params[INPUTS].integer);
    plan->arithmetic = KB_FP32_CORES;
    return KB_OK;
}

static inline kb_status gdn_refuse_ragged(kb_call *call, const char *name, int64_t value)
{
    return kb_fail(call, KB_UNSUPPORTED,
                   "tuned loads vectors of %d elements, and %s (%" PRId64
                   ") is not a multiple of that",
                   GDN_TUNED_MULTIPLE, name, value);
}

static inline kb_status gdn_tuned_needs(kb_call *call, kb_needs *needs)
{
    (void)needs;
    const gdn_shape s = gdn_shape_of(call);
    if (s.dk > GDN_TUNED_MAX_DK)
        return kb_fail(call, KB_UNSUPPORTED, "tuned takes dk up to %d, not %d", GDN_TUNED_MAX_DK,
                       s.dk);
    if (s.dk % GDN_TUNED_MULTIPLE != 0)
        return gdn_refuse_ragged(call, "dk", s.dk);
    if (s.keys_first && s.dv % GDN_TUNED_MULTIPLE != 0)
        return gdn_refuse_ragged(call, "dv", s.dv);
    if (s.state_stride % GDN_TUNED_MULTIPLE != 0)
        return gdn_refuse_ragged(call, "state_stride", s.state_stride);
    return KB_OK;
}

#endif
