/* A plug-in whose operator costs no more than a conversion may, with impls that do its work in an
 * untimed step, and impls that only convert there. */
#include <string.h>

#include "kbench.h"

enum { X, Y };
enum { N = 1 << 15, DEGREE = 4, ROWS = 128 };

static float narrow[N];
static double wide[N];

static double polynomial(double x)
{
    double y = 1;
    for (int i = 0; i < DEGREE; i++)
        y = y * x + 1;
    return y;
}

#define INPUT ((const float *)call->tensors[X].data)
#define OUTPUT ((float *)call->tensors[Y].data)
#define DEFINE_LOOP(name, statement)                                                               \
    static kb_status name(kb_call *call)                                                           \
    {                                                                                              \
        (void)call;                                                                                \
        for (int i = 0; i < N; i++)                                                                \
            (statement);                                                                           \
        return KB_OK;                                                                              \
    }
DEFINE_LOOP(reference, call->window->values[i] = polynomial(INPUT[i]))
DEFINE_LOOP(doubling_reference, call->window->values[i] = 2.0 * INPUT[i])
DEFINE_LOOP(compute, OUTPUT[i] = (float)polynomial(INPUT[i]))
DEFINE_LOOP(compute_to_narrow, narrow[i] = (float)polynomial(INPUT[i]))
DEFINE_LOOP(compute_from_narrow, OUTPUT[i] = (float)polynomial(narrow[i]))
DEFINE_LOOP(compute_to_wide, wide[i] = polynomial(INPUT[i]))
DEFINE_LOOP(compute_from_wide, OUTPUT[i] = (float)polynomial(wide[i]))
DEFINE_LOOP(convert_input, wide[i] = INPUT[i])
DEFINE_LOOP(transpose_input, narrow[i] = INPUT[i % ROWS * (N / ROWS) + i / ROWS])
DEFINE_LOOP(compute_transposed,
            OUTPUT[i % ROWS * (N / ROWS) + i / ROWS] = (float)polynomial(narrow[i]))
DEFINE_LOOP(convert_output, OUTPUT[i] = (float)wide[i])

/* One element at a time, which takes several times as long as the vectorised launches. */
static kb_status move_slowly(volatile float *to, const volatile float *from)
{
    for (int i = 0; i < N; i++) {
        const volatile double value = from[i];
        to[i] = (float)value;
    }
    return KB_OK;
}

static kb_status move_input(kb_call *call)
{
    return move_slowly(narrow, INPUT);
}

static kb_status move_output(kb_call *call)
{
    return move_slowly(OUTPUT, narrow);
}

/* Rounds to the precision of fp16, as slowly. */
static kb_status narrow_input(kb_call *call)
{
    for (int i = 0; i < N; i++) {
        const volatile float split = INPUT[i] * 8193, rest = split - INPUT[i];
        narrow[i] = split - rest;
    }
    return KB_OK;
}

static kb_status double_quickly(float *restrict y, const float *restrict x)
{
    for (int i = 0; i < N; i++)
        y[i] = 2 * x[i];
    return KB_OK;
}

static kb_status double_from_narrow(kb_call *call)
{
    return double_quickly(OUTPUT, narrow);
}

static kb_status compute_quickly(float *restrict y, const float *restrict x)
{
    for (int i = 0; i < N; i++)
        y[i] = (((x[i] + 1) * x[i] + 1) * x[i] + 1) * x[i] + 1;
    return KB_OK;
}

static kb_status quickly_from_narrow(kb_call *call)
{
    return compute_quickly(OUTPUT, narrow);
}

static kb_status quickly_to_narrow(kb_call *call)
{
    return compute_quickly(narrow, INPUT);
}

static kb_status copy_input(kb_call *call)
{
    memcpy(narrow, INPUT, sizeof narrow);
    return KB_OK;
}

static kb_status copy_output(kb_call *call)
{
    memcpy(OUTPUT, narrow, sizeof narrow);
    return KB_OK;
}

static kb_status idle(kb_call *call)
{
    (void)call;
    return KB_OK;
}

static kb_status plan(kb_call *call, kb_plan *plan)
{
    for (int i = X; i <= Y; i++) {
        const kb_role role = i == X ? KB_INPUT : KB_OUTPUT;
        if (call->params[0].integer)
            KB_TENSOR(plan, i, role, KB_F32, ROWS, N / ROWS);
        else
            KB_TENSOR(plan, i, role, KB_F32, N);
    }
    plan->tensors[Y].tolerance = (kb_tolerance){1e-6, 1e-6, 1e-6};
    return KB_OK;
}

static kb_status doubling_plan(kb_call *call, kb_plan *planned)
{
    const kb_status status = plan(call, planned);
    planned->tensors[Y].tolerance = (kb_tolerance){2e-3, 2e-3, 2e-3};
    return status;
}

static const kb_param params[] = {{.name = "matrix", .type = KB_BOOL, .default_json = "false"},
                                  {0}};

static const kb_operator op = {.size = sizeof(kb_operator),
                               .name = "polynomial",
                               .params = params,
                               .tensors = (const char *const[]){"x", "y", NULL},
                               .plan = plan,
                               .reference = reference,
                               .reference_kinds = KB_HOST};

/* Its launch rounds nothing, and its tolerance leaves room for narrowed inputs. */
static const kb_operator doubling = {.size = sizeof(kb_operator),
                                     .name = "doubling",
                                     .params = params,
                                     .tensors = (const char *const[]){"x", "y", NULL},
                                     .plan = doubling_plan,
                                     .reference = doubling_reference,
                                     .reference_kinds = KB_HOST};

#define IMPL(...) IMPL_OF("polynomial", __VA_ARGS__)
#define IMPL_OF(operator, impl_name, ...)                                                          \
    &(const kb_impl)                                                                               \
    {                                                                                              \
        .size = sizeof(kb_impl), .operator_name = operator, .name = impl_name, .kinds = KB_HOST,   \
        __VA_ARGS__                                                                                \
    }

static const kb_impl *const impls[] = {
    IMPL("honest", .launch = compute),
    IMPL("answers_in_reset", .reset = compute, .launch = idle),
    IMPL("works_in_reset", .reset = compute_to_narrow, .launch = copy_output),
    IMPL("works_in_setup", .refresh = compute_to_narrow, .launch = copy_output),
    IMPL("works_in_collect", .launch = copy_input, .collect = compute_from_narrow),
    IMPL("copies_in_reset", .reset = copy_input, .launch = compute_from_narrow),
    IMPL("widens_in_reset", .reset = convert_input, .launch = compute_from_wide),
    IMPL("transposes_in_reset", .reset = transpose_input, .launch = compute_transposed),
    IMPL("widens_in_setup", .refresh = convert_input, .launch = compute_from_wide),
    IMPL("narrows_in_collect", .launch = compute_to_wide, .collect = convert_output),
    IMPL("moves_in_reset", .reset = move_input, .launch = quickly_from_narrow),
    IMPL("moves_in_collect", .launch = quickly_to_narrow, .collect = move_output),
    IMPL_OF("doubling", "moves_in_reset", .reset = move_input, .launch = double_from_narrow),
    IMPL_OF("doubling", "narrows_in_reset", .reset = narrow_input, .launch = double_from_narrow),
    NULL,
};

static const kb_operator *const operators[] = {&op, &doubling, NULL};
KB_PLUGIN(operators, impls);
