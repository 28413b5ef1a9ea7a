#include "runner/reference.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"

struct reference {
    const operands *memory;
    kb_call call;
    kb_tensor tensors[KB_MAX_TENSORS];

    /* For a reference that runs only on the host while the tensors are on a GPU. */
    bool on_copies;
    kb_device host;
    double *host_values;

    error_totals *blocks;
    error_totals *rest; /* the same, without the values that dominate their window */
    size_t block_count;
};

size_t reference_choose_slices(int64_t slices, double share, uint64_t seed,
                               kb_range runs[MAX_SLICE_RUNS])
{
    const int64_t wanted = (int64_t)fmax(3, ceil(share * (double)slices));
    const int64_t run_count = wanted < MAX_SLICE_RUNS ? wanted : MAX_SLICE_RUNS;
    const int64_t length = (wanted + run_count - 1) / run_count;
    if (length * run_count >= slices) {
        runs[0] = (kb_range){0, slices};
        return 1;
    }
    const int64_t parts = run_count - 2, between = slices - 2 * length;
    runs[0] = (kb_range){0, length};
    for (int64_t i = 0; i < parts; i++) {
        const int64_t first = length + i * between / parts,
                      end = length + (i + 1) * between / parts;
        const uint64_t places = (uint64_t)(end - first - length + 1);
        runs[i + 1] =
            (kb_range){first + (int64_t)(kb_random_bits(seed, (uint64_t)i) % places), length};
    }
    runs[run_count - 1] = (kb_range){slices - length, length};
    return (size_t)run_count;
}

bool reference_is_available(const operands *memory)
{
    const kb_operator *op = memory->op;
    return op->reference && (op->reference_kinds & (KB_HOST | memory->device->backend->kind));
}

static void move_to_host(reference *self)
{
    const operands *memory = self->memory;
    for (int i = 0; i < memory->count; i++) {
        if (self->tensors[i].role == KB_ABSENT)
            continue;
        const int64_t bytes = memory->tensors[i].span_bytes;
        void *copy = alloc_resize(NULL, (size_t)bytes, 1);
        memory->device->backend->copy(copy, self->tensors[i].data, bytes);
        self->tensors[i].data = copy;
    }
    self->host = (kb_device){.size = sizeof self->host, .kind = KB_HOST, .model = "host"};
    self->host_values = alloc_resize(NULL, (size_t)memory->window_capacity, sizeof(double));
    self->call.device = &self->host;
    self->call.stream = NULL;
}

reference *reference_open(const operands *memory, const kb_call *call)
{
    reference *self = alloc_zeroed(1, sizeof *self);
    self->memory = memory;
    self->call = *call;
    self->call.tensors = self->tensors;
    self->call.workspace = self->call.state = NULL;
    for (int i = 0; i < memory->count; i++) {
        self->tensors[i] = memory->declared[i];
        if (self->tensors[i].role == KB_IN_PLACE)
            self->tensors[i].data = memory->tensors[i].pristine;
    }
    self->on_copies = !(memory->op->reference_kinds & memory->device->backend->kind);
    if (self->on_copies)
        move_to_host(self);
    return self;
}

void reference_close(reference *self)
{
    for (int i = 0; self->on_copies && i < self->memory->count; i++)
        free(self->tensors[i].data);
    free(self->host_values);
    free(self->blocks);
    free(self->rest);
    free(self);
}

static bool compute_window(reference *self, kb_window window, outcome *out)
{
    const operands *memory = self->memory;
    const backend *on = memory->device->backend;
    window.values = self->on_copies ? self->host_values : memory->window_values;

    /* A value that the reference forgets must fail, not be left over from the last window. */
    const kb_view values = {.data = window.values, .dtype = KB_F64, .end = window.element_count};
    (self->on_copies ? &host_backend : on)->fill(&values, UINT64_MAX);
    if (!device_finish(memory->device, "checking", out))
        return false;

    self->call.window = &window;
    const kb_status status = memory->op->reference(&self->call);
    self->call.window = NULL;
    if (!outcome_of_step(out, "the reference", status, &self->call))
        return false;
    if (self->on_copies)
        on->copy(memory->window_values, window.values,
                 window.element_count * (int64_t)sizeof(double));
    return device_finish(memory->device, "running the reference", out);
}

static void compare_window(reference *self, const kb_window *window)
{
    const operands *memory = self->memory;
    const kb_tensor *declared = &memory->declared[window->tensor];
    comparison pair = {.got = kb_view_of(declared),
                       .expected = memory->window_values,
                       .first = window->first_element,
                       .count = window->element_count,
                       .tolerance = declared->tolerance,
                       .seed = kb_random_bits(operands_round_seed(memory), SEED_SKETCH)};
    const size_t added = (size_t)((pair.count + ERROR_BLOCK_ELEMENTS - 1) / ERROR_BLOCK_ELEMENTS);
    self->blocks = alloc_resize(self->blocks, self->block_count + added, sizeof *self->blocks);
    self->rest = alloc_resize(self->rest, self->block_count + added, sizeof *self->rest);
    error_totals *blocks = self->blocks + self->block_count, *rest = self->rest + self->block_count;
    memory->device->backend->compare(&pair, blocks);
    pair.ceiling = accuracy_ceiling(blocks, added, pair.tolerance);
    if (pair.ceiling > 0)
        memory->device->backend->compare(&pair, rest);
    else
        memcpy(rest, blocks, added * sizeof *rest);
    self->block_count += added;
}

static bool compare_run(reference *self, int output, int64_t slice_elements, kb_range run,
                        outcome *out)
{
    const int64_t fit = self->memory->window_capacity / slice_elements;
    const int64_t end = run.first + run.count;
    for (int64_t first = run.first; first < end; first += fit) {
        const int64_t count = end - first < fit ? end - first : fit;
        const kb_window window = {.size = sizeof window,
                                  .tensor = output,
                                  .first_slice = first,
                                  .slice_count = count,
                                  .first_element = first * slice_elements,
                                  .element_count = count * slice_elements};
        if (!compute_window(self, window, out))
            return false;
        compare_window(self, &window);
    }
    return true;
}

static bool is_in_runs(int64_t slice, const kb_range *runs, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (slice >= runs[i].first && slice < runs[i].first + runs[i].count)
            return true;
    return false;
}

bool reference_compare(reference *self, int output, double share, const suspects *also,
                       accuracy *judged, outcome *out)
{
    const operands *memory = self->memory;
    const kb_tensor *declared = &memory->declared[output];
    int64_t slices = 1, slice_elements = 1;
    for (int dim = 0; dim < declared->rank; dim++)
        *(dim < declared->slice_rank ? &slices : &slice_elements) *= declared->shape[dim];

    kb_range runs[MAX_SLICE_RUNS + MAX_SUSPECTS];
    const uint64_t seed =
        kb_random_bits(operands_round_seed(memory), SEED_SLICES + (memory->round >= ROUND_SEEDED));
    size_t run_count = slice_elements > 0 ? reference_choose_slices(slices, share, seed, runs) : 0;
    self->block_count = 0;
    for (size_t i = 0; i < run_count; i++)
        if (!compare_run(self, output, slice_elements, runs[i], out))
            return false;
    /* The sketch must not depend on the impl, as the suspects do. */
    const error_totals chosen =
        accuracy_judge(self->blocks, self->block_count, declared->tolerance).totals;
    for (int i = 0; i < also->count && slice_elements > 0; i++) {
        const kb_range run = {also->elements[i] / slice_elements, 1};
        if (is_in_runs(run.first, runs, run_count))
            continue;
        runs[run_count++] = run;
        if (!compare_run(self, output, slice_elements, run, out))
            return false;
    }
    *judged = accuracy_judge(self->blocks, self->block_count, declared->tolerance);
    accuracy_judge_rest(judged, self->rest, self->block_count, declared->tolerance);
    judged->sketch = (reference_sketch){
        chosen.count, sqrt(chosen.expected_squares), {chosen.sketch[0], chosen.sketch[1]}};
    return device_finish(memory->device, "comparing with the reference", out);
}
