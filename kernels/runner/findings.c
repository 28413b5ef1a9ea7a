#include "runner/findings.h"

static const char *const verdict_names[] = {
    "unchecked", "pass",      "memoized",       "nondeterministic", "mismatch",
    "nonfinite", "unwritten", "input_modified", "out_of_bounds",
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
    kept->proves_nothing = earlier.proves_nothing || judged->proves_nothing;
    kept->loose |= kept->proves_nothing;
    kept->norm_error = fmax(earlier.norm_error, judged->norm_error);
    kept->block_error = fmax(earlier.block_error, judged->block_error);
    self->tensors[tensor_index].compared = true;
}

static cJSON *sketch_json(const reference_sketch *sketch)
{
    cJSON *json = cJSON_CreateObject();
    json_set_integer(json, "elements", sketch->elements);
    json_set_number(json, "norm", sketch->norm);
    json_set_number(json, "sum_a", sketch->sums[0]);
    json_set_number(json, "sum_b", sketch->sums[1]);
    return json;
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

static verdict final_verdict(const findings *self, int tensor_index)
{
    const verdict found = self->tensors[tensor_index].verdict;
    return found == VERDICT_PASS && self->tensors[tensor_index].accuracy.proves_nothing
               ? VERDICT_UNCHECKED
               : found;
}

void findings_report(const findings *self, const operands *memory, outcome *out)
{
    verdict overall = self->verdict;
    for (int i = 0; i < memory->count && overall == VERDICT_PASS; i++)
        if (self->tensors[i].compared)
            overall = final_verdict(self, i);
    json_set_string(out->result, "verdict", verdict_names[overall]);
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
        cJSON *output =
            json_append(json_array_at(summary, "outputs"),
                        output_json(&memory->tensors[i], final_verdict(self, i), judged));
        if (self->tensors[i].sketch.elements > 0)
            json_set(output, "reference_sketch", sketch_json(&self->tensors[i].sketch));
        if (judged->constant_passes && judged->zeros_pass_share < 1)
            outcome_flag(out, "loose_tolerance",
                         "the tolerance is so wide that a constant would pass for %s",
                         memory->tensors[i].name);
        else if (judged->zeros_pass)
            outcome_flag(out, "loose_tolerance",
                         "the tolerance is so wide that zeros would pass for %.0f%% of %s",
                         100 * judged->zeros_pass_share, memory->tensors[i].name);
        else if (judged->loose)
            outcome_flag(out, "loose_tolerance",
                         "the tolerance is so wide that an answer little better than a constant "
                         "passes for %s",
                         memory->tensors[i].name);
    }
}

void findings_report_deciding(const findings *self, const operands *memory, outcome *out)
{
    cJSON *check = json_object_at(out->result, "deciding_check");
    json_set_integer(check, "seed", (int64_t)self->deciding_seed);
    for (int i = 0; i < memory->count; i++) {
        if (!self->tensors[i].compared)
            continue;
        cJSON *output = json_append(json_array_at(check, "outputs"), cJSON_CreateObject());
        json_set_string(output, "name", memory->tensors[i].name);
        if (self->tensors[i].deciding_sketch.elements > 0)
            json_set(output, "reference_sketch", sketch_json(&self->tensors[i].deciding_sketch));
    }
}
