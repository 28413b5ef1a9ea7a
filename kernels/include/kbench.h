/* kbench.h: the contract between kbenchd's runner and a library of operators and impls.
 *
 * A plug-in is a shared library that says KB_PLUGIN(...) once. The runner owns every allocation,
 * guard, check and timer; the plug-in declares and launches. docs/reference/operators.md is the
 * guide.
 *
 * A plug-in built against this header keeps working with later runners. Structs that start with
 * `size` grow at their end, and the others, which sit in arrays, grow into `reserved`.
 * Everything that a plug-in declares must live until the process ends. */
#ifndef KBENCH_H
#define KBENCH_H

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#ifdef __cplusplus
#define KB_EXTERN extern "C"
#else
#define KB_EXTERN extern
#endif

#define KB_ABI_VERSION 1
#define KB_MAX_RANK 8
#define KB_MAX_TENSORS 32
#define KB_MAX_PARAMS 32

typedef enum {
    KB_OK,
    KB_UNSUPPORTED,   /* these params, or this device: the case is skipped */
    KB_OUT_OF_MEMORY, /* tried once more in a fresh process, then skipped */
    KB_FAILED,        /* the case is an error */
} kb_status;

/* Params */

typedef enum { KB_INT, KB_FLOAT, KB_BOOL, KB_CHOICE, KB_INT_LIST } kb_param_type;

typedef struct {
    const char *name;
    const char *summary;
    kb_param_type type;
    bool optional;              /* may be left out though it has no default; see kb_value.given */
    const char *default_json;   /* "16", "true", "\"bf16\""; NULL for none */
    const char *earlier_json;   /* for a param added later: the value that older results had */
    const char *const *choices; /* for KB_CHOICE; ends with NULL */
    double min, max;            /* inclusive; both 0 for no limits */
    uint64_t reserved[4];
} kb_param;

typedef struct {
    bool given;
    int64_t integer;     /* KB_INT; KB_BOOL as 0 or 1; KB_CHOICE as the index of the choice */
    double real;         /* KB_FLOAT and KB_INT */
    const char *text;    /* KB_CHOICE */
    const int64_t *list; /* KB_INT_LIST, in host memory */
    int64_t list_length;
    uint64_t reserved[2];
} kb_value;

/* Tensors */

typedef enum {
    KB_F32,
    KB_F64,
    KB_F16,
    KB_BF16,
    KB_E4M3,
    KB_E5M2,
    KB_I8,
    KB_U8,
    KB_I16,
    KB_I32,
    KB_I64,
} kb_dtype;

typedef enum {
    KB_ABSENT, /* not used with these params */
    KB_INPUT,
    KB_OUTPUT,   /* poisoned before each launch, and must be written whole */
    KB_IN_PLACE, /* generated like an input, restored before each launch, checked like an output */
} kb_role;

typedef enum { KB_NORMAL, KB_UNIFORM, KB_CONSTANT } kb_distribution;

/* offset + scale * x, where x is standard normal, uniform on [0, 1), or 0. Integers round down. */
typedef struct {
    kb_distribution distribution;
    double scale, offset;
} kb_draw;

/* |got - ref| <= atol + rtol * |ref| for each element, and ||got - ref|| <= norm * ||ref||.
 * A negative rtol or norm turns that bound off. All zeros ask for the exact value. */
typedef struct {
    double rtol, atol, norm;
} kb_tolerance;

typedef struct {
    void *data; /* set by the runner, in the device's memory, aligned to 256 bytes */
    kb_role role;
    kb_dtype dtype;
    int32_t rank;
    int32_t slice_rank; /* how many leading dimensions the reference can compute apart */
    int64_t shape[KB_MAX_RANK];
    int64_t strides[KB_MAX_RANK]; /* in elements; left 0, the runner makes them row-major */
    kb_draw draw;
    kb_tolerance tolerance;
    bool may_be_infinite; /* where the reference is; NaN never passes */
    bool fixed;           /* an input whose values never change, so `prepare` may repack it */
    uint64_t reserved[4];
} kb_tensor;

/* Devices and calls */

typedef enum { KB_HOST = 1, KB_CUDA = 2 } kb_device_kind;

typedef struct {
    uint32_t size;
    kb_device_kind kind;
    const char *model;
    int32_t compute_capability; /* 90 for Hopper; 0 on the host */
    int32_t sm_count;
    int64_t shared_memory_bytes; /* the most that a block can opt in to */
    int64_t l2_bytes;
} kb_device;

/* What the reference is asked for: whole slices of one output, in row-major order. */
typedef struct {
    uint32_t size;
    int32_t tensor;
    int64_t first_slice, slice_count;
    int64_t first_element, element_count;
    double *values; /* element_count of them, in the device's memory */
} kb_window;

/* What `refresh` leaves for the launch, judged by the values. */
typedef enum {
    KB_SETUP_UNKNOWN,
    KB_SETUP_COMPUTES, /* results of its own, and no copy of an input */
    KB_SETUP_ANSWERS,  /* an output, which the launch only hands over */
} kb_setup_work;

typedef struct {
    uint32_t size;
    const kb_device *device;
    const kb_value *params;   /* in the operator's order */
    const kb_tensor *tensors; /* likewise; `data` is NULL until `prepare` */
    void *stream;             /* a cudaStream_t; NULL on the host */
    void *workspace;          /* as much as `needs` asked for; garbage until the impl writes it */
    void *state;              /* the impl's own, from `prepare` to `release` */
    const kb_window *window;  /* for the reference only */
    uint64_t seed;            /* for `draw` only */
    char *message;            /* see kb_fail() */
    size_t message_capacity;
    kb_setup_work setup_work; /* the Python package sets it in `prepare`; a plug-in need not */
} kb_call;

/* Operators */

typedef enum { KB_FP32_CORES, KB_TENSOR_CORES_16, KB_TENSOR_CORES_8 } kb_arithmetic;

typedef struct {
    uint32_t size;
    kb_tensor *tensors;       /* zeroed, one for each of the operator's tensor names */
    double bytes, flops;      /* the least that any impl must move and compute */
    kb_arithmetic arithmetic; /* whose rate bounds `flops` */
    double checked_share;     /* preset to 1; lower it where the whole reference takes too long */
    bool loads_libraries;     /* as in kb_needs, for `draw` and the reference */
} kb_plan;

typedef struct {
    uint32_t size; /* sizeof(kb_operator) */
    const char *name;
    const char *summary;
    const char *renamed_from;
    const kb_param *params;     /* ends with a NULL name */
    const char *const *tensors; /* their names; ends with NULL */

    /* Describes the tensors and the work for call->params. It allocates nothing. */
    kb_status (*plan)(kb_call *call, kb_plan *plan);

    /* Optional: modifies the generated inputs on call->stream, say to normalise keys or sort
     * offsets. */
    kb_status (*draw)(kb_call *call);

    /* Optional: fills call->window on call->stream. In-place tensors hold their values from before
     * the launch, outputs hold what the impl wrote, and it must write neither. */
    kb_status (*reference)(kb_call *call);
    uint32_t reference_kinds; /* where it runs; for a host-only one the runner copies tensors */
} kb_operator;

/* Impls */

typedef struct {
    uint32_t size;
    int64_t workspace_bytes;
    int64_t shared_memory_bytes;       /* of its hungriest kernel, static and dynamic */
    int64_t shared_memory_limit_bytes; /* preset to the device's; a launch mode may raise it */
    bool deterministic;                /* preset to the impl's claim; it may depend on params */
    bool loads_libraries; /* their code and handles stay in memory, which is then not a leak */

    /* For another library's kernel that does not quite fit the operator. The result says so. */
    uint32_t omitted_outputs;  /* bit i: it does not produce tensor i */
    kb_tolerance *tolerances;  /* one for each tensor, preset to the operator's */
    const char *tolerance_why; /* a change to those counts only with this */
} kb_needs;

typedef struct {
    uint32_t size;             /* sizeof(kb_impl) */
    const char *operator_name; /* of this plug-in, an earlier one, or a built-in operator */
    const char *name;
    const char *renamed_from;
    uint32_t kinds;     /* KB_HOST, KB_CUDA or both */
    bool deterministic; /* claims the same bits on every launch */

    /* Optional: refuses the case, or says what it takes. It comes before any allocation. */
    kb_status (*needs)(kb_call *call, kb_needs *needs);

    /* Optional and untimed: descriptors, compiling, tuning. New inputs are generated afterwards. */
    kb_status (*prepare)(kb_call *call);

    /* Puts the work on call->stream without waiting for it. */
    kb_status (*launch)(kb_call *call);

    /* Optional: follows every `prepare` that succeeded. */
    void (*release)(kb_call *call);

    /* All that follows is optional and untimed. */

    /* Runs after each new set of inputs, for set-up that depends on the inputs' values. Any graph
     * is then captured anew. */
    kb_status (*refresh)(kb_call *call);

    /* Comes before each launch, to put back, on call->stream, what the impl overwrites. */
    kb_status (*reset)(kb_call *call);

    /* Comes between a launch and its checks, to copy answers into the outputs. */
    kb_status (*collect)(kb_call *call);

    /* For a framework that must start and end a capture of call->stream itself. Give both. */
    kb_status (*begin_capture)(kb_call *call);
    kb_status (*end_capture)(kb_call *call);

    /* A JSON object, valid until `release`, with any of a result's `config`, `software`,
     * `packages`, `flags` and `peak_memory_bytes`; or NULL. */
    const char *(*report)(kb_call *call);
} kb_impl;

/* Plug-ins */

typedef struct {
    uint32_t size;
    uint32_t abi_version;
    const char *compiler;
    const kb_operator *const *operators; /* ends with NULL; may be NULL */
    const kb_impl *const *impls;         /* likewise */
} kb_plugin;

#define KB_QUOTE_(text) #text
#define KB_QUOTE(text) KB_QUOTE_(text)
#if !defined(KB_COMPILER) && defined(__CUDACC__)
#define KB_COMPILER                                                                                \
    "nvcc " KB_QUOTE(__CUDACC_VER_MAJOR__) "." KB_QUOTE(__CUDACC_VER_MINOR__) "." KB_QUOTE(        \
        __CUDACC_VER_BUILD__)
#elif !defined(KB_COMPILER)
#define KB_COMPILER "cc " __VERSION__
#endif

/* Defines the one symbol that the runner looks for. */
#define KB_PLUGIN(operators, impls)                                                                \
    KB_EXTERN __attribute__((visibility("default"))) const kb_plugin kbench_plugin;                \
    const kb_plugin kbench_plugin = {sizeof(kb_plugin), KB_ABI_VERSION, KB_COMPILER, operators,    \
                                     impls}

/* Helpers */

/* Words a status other than KB_OK for the user, and returns it. */
static inline __attribute__((format(printf, 3, 4))) kb_status
kb_fail(kb_call *call, kb_status status, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    vsnprintf(call->message, call->message_capacity, format, args);
    va_end(args);
    return status;
}

static inline int64_t kb_dtype_bytes(kb_dtype dtype)
{
    switch (dtype) {
    case KB_F64:
    case KB_I64:
        return 8;
    case KB_F32:
    case KB_I32:
        return 4;
    case KB_F16:
    case KB_BF16:
    case KB_I16:
        return 2;
    default:
        return 1;
    }
}

static inline int64_t kb_element_count(const kb_tensor *tensor)
{
    int64_t count = 1;
    for (int dim = 0; dim < tensor->rank; dim++)
        count *= tensor->shape[dim];
    return count;
}

/* Declares a row-major tensor, standard normal if it is an input, and returns it so that the
 * caller can set more. Call it as KB_TENSOR(plan, X, KB_INPUT, KB_BF16, rows, cols). */
static inline kb_tensor *kb_declare(kb_plan *plan, int index, kb_role role, kb_dtype dtype,
                                    const int64_t *shape, size_t rank)
{
    kb_tensor *tensor = &plan->tensors[index];
    tensor->role = role;
    tensor->dtype = dtype;
    tensor->rank = (int32_t)rank;
    for (size_t dim = 0; dim < rank && dim < KB_MAX_RANK; dim++)
        tensor->shape[dim] = shape[dim];
    tensor->draw.scale = 1;
    return tensor;
}

#define KB_TENSOR(plan, index, role, dtype, ...)                                                   \
    __extension__({                                                                                \
        const int64_t kb_shape[] = {__VA_ARGS__};                                                  \
        kb_declare(plan, index, role, dtype, kb_shape, sizeof kb_shape / sizeof kb_shape[0]);      \
    })

#endif
