#include "runner/fuzzing.h"

#include <float.h>

#include "runner/alter.h"

#define MAX_PERTURBATION 0.125

static const struct {
    double epsilon, least_normal, most;
} float_types[] = {
    [KB_F32] = {FLT_EPSILON, FLT_MIN, FLT_MAX}, [KB_F64] = {DBL_EPSILON, DBL_MIN, DBL_MAX},
    [KB_F16] = {0x1p-10, 0x1p-14, 65504},       [KB_BF16] = {0x1p-7, FLT_MIN, 0x1.FEp127},
    [KB_E4M3] = {0x1p-3, 0x1p-6, 448},          [KB_E5M2] = {0x1p-2, 0x1p-14, 57344},
};

/* Integers are mostly indices and lengths, and constants mostly scales. */
static bool holds_random_floats(const kb_tensor *declared)
{
    return tensor_is_read(declared) && declared->dtype < KB_I8 &&
           declared->draw.distribution != KB_CONSTANT;
}

/* Inputs that are uniform within [0, 1] are probabilities, gates or decays, which must not exceed
 * 1. */
static bool is_fraction(kb_draw draw)
{
    return draw.distribution == KB_UNIFORM && fmin(draw.offset, draw.offset + draw.scale) >= 0 &&
           fmax(draw.offset, draw.offset + draw.scale) <= 1 + DBL_EPSILON;
}

bool fuzzing_may_launch(const cJSON *asked, const kb_plan *plan, const operands *memory,
                        outcome *out)
{
    if (!json_bool(asked, "plan_only", false))
        return true;
    outcome_skip(out, "plan_only", "it was only planned");
    cJSON *report = json_object_at(out->result, "plan");
    double bytes = 0, largest = 0;
    for (int i = 0; i < memory->count; i++) {
        const kb_tensor *declared = &memory->declared[i];
        double elements = declared->role != KB_ABSENT;
        for (int dim = 0; dim < declared->rank; dim++)
            elements *= (double)declared->shape[dim];
        largest = fmax(largest, elements);
        bytes += elements * (double)kb_dtype_bytes(declared->dtype);
        if (holds_random_floats(declared) && alter_is_offered(memory->op))
            json_set_bool(json_object_at(report, "is_fraction"), memory->tensors[i].name,
                          is_fraction(declared->draw));
    }
    json_set_number(report, "bytes", bytes);
    json_set_number(report, "flops", plan->flops);
    json_set_number(report, "largest_elements", largest);
    return false;
}

void fuzzing_perturb(const cJSON *asked, operands *memory)
{
    if (!json_bool(asked, "perturb", false))
        return;
    double allowed = 0;
    for (int i = 0; i < memory->count; i++) {
        const kb_tolerance *tolerance = &memory->declared[i].tolerance;
        if (tensor_is_written(&memory->declared[i]))
            allowed = fmax(allowed, tolerance->norm >= 0 ? tolerance->norm : tolerance->rtol);
    }
    for (int i = 0; i < memory->count; i++) {
        const kb_tensor *declared = &memory->declared[i];
        if (!holds_random_floats(declared))
            continue;
        kb_view view = kb_view_of(declared);
        if (declared->role == KB_IN_PLACE)
            view.data = memory->tensors[i].pristine;
        /* A relative change of 0.75 epsilon always rounds to a different value. */
        const alteration how = {.kind = VALUES_PERTURB,
                                .amount = fmax(0.75 * float_types[declared->dtype].epsilon,
                                               fmin(allowed, MAX_PERTURBATION)),
                                .seed = kb_random_bits(0, (uint64_t)i)};
        memory->device->backend->alter(&view, &how);
        if (declared->role == KB_INPUT)
            tensor_remember(&memory->tensors[i]);
    }
}

static bool holds_reference(const kb_tensor *declared, const error_totals *totals)
{
    if (totals->expected_nan_count > 0 ||
        (totals->expected_infinite_count > 0 && !declared->may_be_infinite))
        return false;
    if (declared->dtype >= KB_I8 || totals->nonzero_count == 0)
        return true;
    const double typical = sqrt(totals->expected_squares / (double)totals->nonzero_count);
    return totals->largest_expected <= float_types[declared->dtype].most &&
           typical >= float_types[declared->dtype].least_normal;
}

void fuzzing_report(const cJSON *asked, const findings *found, const operands *memory, outcome *out)
{
    for (int i = 0; asked && i < memory->count; i++) {
        if (!found->tensors[i].compared)
            continue;
        const error_totals *totals = &found->tensors[i].accuracy.totals;
        json_set_bool(out->result, "reference_fits",
                      json_bool(out->result, "reference_fits", true) &&
                          holds_reference(&memory->declared[i], totals));
        json_set_number(json_object_at(out->result, "distances"), memory->tensors[i].name,
                        sqrt(totals->error_squares));
    }
}
