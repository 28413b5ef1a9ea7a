#include "runner/checker.h"

#include "runner/precision.h"

typedef struct {
    char text[256];
} element_name;

static element_name name_element(const tensor *of, int64_t element)
{
    int64_t index[KB_MAX_RANK];
    tensor_index(of->declared, element, index);
    element_name name;
    size_t length = (size_t)snprintf(name.text, sizeof name.text, "%.64s", of->name);
    for (int dim = 0; dim < of->declared->rank; dim++)
        length += (size_t)snprintf(name.text + length, sizeof name.text - length, "%s%lld%s",
                                   dim == 0 ? "[" : ",", (long long)index[dim],
                                   dim + 1 == of->declared->rank ? "]" : "");
    return name;
}

static void inspect_bounds(checker *self, int i, const char *occasion)
{
    const tensor *guarded = &self->memory->tensors[i];
    const char *where = tensor_trespass(guarded);
    if (where)
        findings_add(&self->found, i, VERDICT_OUT_OF_BOUNDS, "%s wrote %s %s", occasion, where,
                     guarded->name);
}

static void inspect_input(checker *self, int i, const char *occasion)
{
    const tensor *input = &self->memory->tensors[i];
    if (tensor_scan(input).hash != input->drawn_hash)
        findings_add(&self->found, i, VERDICT_INPUT_MODIFIED, "%s changed the input %s", occasion,
                     input->name);
}

/* The poison of a narrow integer is a value like any other, which only the reference can expose. */
static bool poison_is_conclusive(const kb_tensor *declared)
{
    return declared->role == KB_OUTPUT && (declared->dtype < KB_I8 || declared->dtype == KB_I64);
}

static void inspect_output(checker *self, int i, const char *occasion)
{
    const tensor *output = &self->memory->tensors[i];
    const scan_totals seen = tensor_scan(output);
    const long long elements = kb_element_count(output->declared);
    self->output_hashes[i] = seen.hash;
    if (seen.pattern_count > 0 && poison_is_conclusive(output->declared))
        findings_add(&self->found, i, VERDICT_UNWRITTEN,
                     "%s left %lld of %lld elements unwritten, the first at %s", occasion,
                     (long long)seen.pattern_count, elements,
                     name_element(output, seen.first_pattern).text);
    else if (seen.nonfinite_count > 0)
        findings_add(&self->found, i, VERDICT_NONFINITE,
                     "%s gave NaN or infinity in %lld of %lld elements, the first at %s", occasion,
                     (long long)seen.nonfinite_count, elements,
                     name_element(output, seen.first_nonfinite).text);
}

static void report_mismatch(checker *self, int i, const char *occasion, const accuracy *judged)
{
    const tensor *output = &self->memory->tensors[i];
    const error_totals *totals = &judged->totals;
    const element_name worst = name_element(output, totals->worst_element);
    const double norm = output->declared->tolerance.norm;
    const precision_note note = precision_explain(output->name, output->declared, judged);
    if (tensor_holds_poison_value(output, totals->worst_got))
        findings_add(&self->found, i, VERDICT_UNWRITTEN, "%s left %s unwritten", occasion,
                     worst.text);
    else if (judged->tightest == BOUND_ELEMENT)
        findings_add(&self->found, i, VERDICT_MISMATCH,
                     "%s gave %s = %.9g where the reference has %.9g: %.3g times the tolerance%s",
                     occasion, worst.text, totals->worst_got, totals->worst_expected,
                     judged->tolerance_used, note.text);
    else if (judged->tightest == BOUND_GROSS)
        findings_add(
            &self->found, i, VERDICT_MISMATCH,
            "%s gave %s = %.9g where the reference has %.9g: too far off for a norm error of %.3g",
            occasion, worst.text, totals->worst_got, totals->worst_expected, norm);
    else if (judged->tightest == BOUND_NORM)
        findings_add(&self->found, i, VERDICT_MISMATCH,
                     "%s gave %s a norm error of %.3g where %.3g is allowed%s", occasion,
                     output->name, judged->norm_error, norm, note.text);
    else
        findings_add(&self->found, i, VERDICT_MISMATCH,
                     "%s gave one block of %s a norm error of %.3g where %.3g is allowed%s",
                     occasion, output->name, judged->block_error, BLOCK_NORM_SLACK * norm,
                     note.text);
}

/* An element looks lost if its error is over half of its value. Rounding causes that now and then,
 * but not at the same element on every input. */
static void note_lost_element(checker *self, int i, int64_t element)
{
    self->wants_another_input |= !self->lost_elements[i] || self->lost_elements[i] == element + 1;
    self->lost_elements[i] = element + 1;
}

static void keep_sketch(checker *self, int i, const reference_sketch *sketch)
{
    const operands *memory = self->memory;
    if (memory->round < ROUND_SEEDED || !operands_have_inputs(memory) || memory->draws_vary)
        return;
    if (operands_round_seed(memory) == memory->seed)
        self->found.tensors[i].sketch = *sketch;
    if (self->time_is_confirmed)
        return;
    self->found.tensors[i].deciding_sketch = *sketch;
    self->found.deciding_seed = operands_round_seed(memory);
}

static bool compare_outputs(checker *self, const char *occasion, outcome *out)
{
    reference *expected = reference_open(self->memory, self->call);
    const bool is_seeded = operands_round_seed(self->memory) == self->memory->seed;
    bool ok = true;
    self->wants_another_input = false;
    for (int i = 0; ok && i < self->memory->count; i++) {
        if (!tensor_is_written(&self->memory->declared[i]) || self->memory->tensors[i].omitted)
            continue;
        accuracy judged;
        ok = reference_compare(expected, i, self->checked_share, &self->suspects[i], &judged, out);
        self->suspects[i].count = 0;
        if (!ok)
            break;
        /* Two results of one seed are compared by their errors, so those are of the same inputs. */
        if (is_seeded || judged.tolerance_used > 1 || judged.proves_nothing)
            findings_add_accuracy(&self->found, i, &judged);
        keep_sketch(self, i, &judged.sketch);
        if (judged.worst_looks_lost)
            note_lost_element(self, i, judged.totals.worst_element);
        if (judged.tolerance_used <= 1)
            findings_add(&self->found, i, VERDICT_PASS, "%s passed", occasion);
        else
            report_mismatch(self, i, occasion, &judged);
    }
    reference_close(expected);
    return ok;
}

bool checker_inspect(checker *self, const char *occasion, outcome *out)
{
    const operands *memory = self->memory;
    for (int i = 0; i <= memory->count; i++) {
        const kb_role role = memory->declared[i].role;
        if (role == KB_ABSENT)
            continue;
        inspect_bounds(self, i, occasion);
        if (role == KB_INPUT)
            inspect_input(self, i, occasion);
        else if (i < memory->count && !memory->tensors[i].omitted)
            inspect_output(self, i, occasion);
    }
    return device_finish(memory->device, "checking", out) &&
           (!reference_is_available(memory) || compare_outputs(self, occasion, out));
}

void checker_suspect(checker *self, int output, int64_t element)
{
    suspects *list = &self->suspects[output];
    if (element >= 0 && list->count < MAX_SUSPECTS)
        list->elements[list->count++] = element;
}

void checker_reject_repeat(checker *self, int output, int64_t repeat_number)
{
    findings_add(
        &self->found, output, VERDICT_NONDETERMINISTIC,
        "the impl claims determinism, but repeat %lld on the same inputs gave different bits "
        "in %s",
        (long long)repeat_number, self->memory->tensors[output].name);
}

void checker_inspect_repeat(checker *self, int64_t repeat_number)
{
    for (int i = 0; i < self->memory->count; i++) {
        const tensor *output = &self->memory->tensors[i];
        if (tensor_is_written(output->declared) && !output->omitted &&
            tensor_scan(output).hash != self->output_hashes[i])
            checker_reject_repeat(self, i, repeat_number);
    }
}
