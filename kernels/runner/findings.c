#include "runner/findings.h"

/* Upstream's rtol 0.5 with atol 2.0 lets zeros pass for 85% of an output: enough to hide a kernel
 * that computes only the few large values. */
#define LOOSE_ZEROS_SHARE 0.5

static const char *const verdict_names[] = {
    "unchecked", "pass",      "nondeterministic", "mismatch",
    "nonfinite", "unwritten", "input_modified",   "out_of_bounds",
};

void findings_add(findings *self, int tensor_index, verdict found, const char *format, ...)
{
    if (found > self->tensors[tensor_index].verdict)
        self->tensors[tensor_index].verdict = found;
    if (found <= self->verdict)
        return;
    self->verdict = found;
    va_list args;
    va_start(args, format);
    vsnprintf(self->message, sizeof self->message, format, args);
    va_end(args);
}

void findings_add_accuracy(findings *self, int tensor_index, const accuracy *judged)
{
    accuracy *kept = &self->tensors[tensor_index].accuracy;
    const accuracy earlier = self->tensors[tensor_index].compared ? *kept : *judged;
    *kept = judged->tolerance_used > earlier.tolerance_used ? *judged : earlier;
    kept->totals.max_abs_error = fmax(earlier.totals.max_abs_error, judged->totals.max_abs_error);
    kept->totals.max_rel_error = fmax(earlier.totals.max_rel_error, judged->totals.max_rel_error);
    kept->norm_error = fmax(earlier.norm_error, judged->norm_error);
    kept->block_error = fmax(earlier.block_error, judged->block_error);
    self->tensors[tensor_index].compared = true;
}

static cJSON *tolerance_json(kb_tolerance tolerance)
{
    cJSON *json = cJSON_CreateObject();
    if (tolerance.rtol >= 0) {
        json_set_number(json, "rtol", tolerance.rtol);
        json_set_number(json, "atol", tolerance.atol);
    }
    if (tolerance.norm >= 0)
        json_set_number(json, "norm", tolerance.norm);
    return json;
}

static cJSON *worst_json(const kb_tensor *declared, const error_totals *totals)
{
    cJSON *json = cJSON_CreateObject(), *indices = json_array_at(json, "index");
    int64_t index[KB_MAX_RANK];
    tensor_index(declared, totals->worst_element, index);
    for (int dim = 0; dim < declared->rank; dim++)
        json_append(indices, cJSON_CreateNumber((double)index[dim]));
    json_set_number(json, "got", totals->worst_got);
    json_set_number(json, "expected", totals->worst_expected);
    return json;
}

static cJSON *output_json(const tensor *output, verdict found, const accuracy *judged)
{
    const error_totals *totals = &judged->totals;
    const int64_t elements = kb_element_count(output->declared);
    cJSON *json = cJSON_CreateObject();
    json_set_string(json, "name", output->name);
    json_set_string(json, "verdict", verdict_names[found]);
    json_set_number(json, "checked_share", elements ? (double)totals->count / (double)elements : 1);
    json_set(json, "tolerance", tolerance_json(output->declared->tolerance));
    json_set_number(json, "tolerance_used", judged->tolerance_used);
    json_set_number(json, "max_abs_error", totals->max_abs_error);
    json_set_number(json, "max_rel_error", totals->max_rel_error);
    json_set_number(json, "norm_error", judged->norm_error);
    json_set_number(json, "block_error", judged->block_error);
    if (totals->count > 0)
        json_set(json, "worst", worst_json(output->declared, totals));
    return json;
}

void findings_report(const findings *self, const operands *memory, outcome *out)
{
    json_set_string(out->result, "verdict", verdict_names[self->verdict]);
    if (self->verdict > VERDICT_PASS)
        json_set_string(out->result, "message", self->message);

    double checked = 0, elements = 0, tolerance_used = 0;
    for (int i = 0; i < memory->count; i++) {
        if (!self->tensors[i].compared)
            continue;
        const accuracy *judged = &self->tensors[i].accuracy;
        checked += (double)judged->totals.count;
        elements += (double)kb_element_count(&memory->declared[i]);
        tolerance_used = fmax(tolerance_used, judged->tolerance_used);

        cJSON *summary = json_object_at(out->result, "accuracy");
        json_set_number(summary, "checked_share", elements > 0 ? checked / elements : 1);
        json_set_number(summary, "tolerance_used", tolerance_used);
        json_append(json_array_at(summary, "outputs"),
                    output_json(&memory->tensors[i], self->tensors[i].verdict, judged));
        if (judged->zeros_pass_share >= LOOSE_ZEROS_SHARE)
            outcome_flag(out, "loose_tolerance",
                         "the tolerance is so wide that zeros would pass for %.0f%% of %s",
                         100 * judged->zeros_pass_share, memory->tensors[i].name);
    }
}
