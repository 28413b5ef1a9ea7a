#include "runner/tensor.h"

#define GUARD_BYTES 65536
#define MAX_ELEMENTS 0x1p56

bool tensor_is_read(const kb_tensor *declared)
{
    return declared->role == KB_INPUT || declared->role == KB_IN_PLACE;
}

bool tensor_is_written(const kb_tensor *declared)
{
    return declared->role == KB_OUTPUT || declared->role == KB_IN_PLACE;
}

/* NaNs that no arithmetic produces, so that `unwritten` can be told from `nonfinite`. */
static uint64_t poison_bits(kb_dtype dtype)
{
    switch (dtype) {
    case KB_F32:
        return 0x7FE5A5A5;
    case KB_F64:
        return 0x7FFCA5A5A5A5A5A5;
    case KB_F16:
        return 0x7EA5;
    case KB_BF16:
        return 0x7FE5;
    case KB_E4M3:
        return 0xFF;
    case KB_E5M2:
        return 0xFE;
    default:
        return 0xA5A5A5A5A5A5A5A5 >> (64 - 8 * kb_dtype_bytes(dtype));
    }
}

/* Guard zones around an input hold NaN, so that a stray read corrupts the answer. Those around an
 * output hold a small number, since a stray read-modify-write could leave a NaN unchanged. */
static uint64_t guard_bits(const kb_tensor *declared, kb_dtype dtype)
{
    const uint64_t bits = declared->role == KB_INPUT ? UINT64_MAX : 0x3B3B3B3B3B3B3B3B;
    return bits >> (64 - 8 * kb_dtype_bytes(dtype));
}

static double span_elements(const kb_tensor *declared)
{
    double span = 1;
    for (int dim = 0; dim < declared->rank; dim++) {
        if (declared->shape[dim] == 0)
            return 0;
        span += (double)(declared->shape[dim] - 1) * (double)declared->strides[dim];
    }
    return span;
}

/* Whether each dimension steps over all that the finer ones cover. */
static bool strides_keep_elements_apart(const kb_tensor *declared)
{
    for (int dim = 0; dim < declared->rank; dim++) {
        double covered = 0;
        for (int other = 0; other < declared->rank; other++)
            if (other != dim && declared->strides[other] <= declared->strides[dim])
                covered += (double)(declared->shape[other] - 1) * (double)declared->strides[other];
        if (declared->strides[dim] < 0 ||
            (declared->shape[dim] > 1 && (double)declared->strides[dim] <= covered))
            return false;
    }
    return true;
}

bool tensor_lay_out(kb_tensor *declared, kb_error *err)
{
    if ((unsigned)declared->role > KB_IN_PLACE || (unsigned)declared->dtype > KB_I64)
        return error_set(err, ERROR_INVALID, "its role or dtype is unknown");
    if (declared->rank < 0 || declared->rank > KB_MAX_RANK || declared->slice_rank < 0 ||
        declared->slice_rank > declared->rank)
        return error_set(err, ERROR_INVALID, "it needs 0 <= slice_rank <= rank <= %d", KB_MAX_RANK);
    bool strided = false;
    for (int dim = 0; dim < declared->rank; dim++) {
        if (declared->shape[dim] < 0)
            return error_set(err, ERROR_INVALID, "dimension %d is negative", dim);
        strided |= declared->strides[dim] != 0;
    }
    if (strided)
        return span_elements(declared) == 0 || strides_keep_elements_apart(declared) ||
               error_set(err, ERROR_INVALID, "its strides are negative or make elements overlap");
    /* Past the cap it will be skipped for memory; the cap only keeps the arithmetic defined. */
    double stride = 1;
    for (int dim = declared->rank - 1; dim >= 0; dim--) {
        declared->strides[dim] = (int64_t)fmin(stride, MAX_ELEMENTS);
        stride *= (double)declared->shape[dim];
    }
    return true;
}

static int64_t guard_bytes(const tensor *self)
{
    return self->unguarded ? 0 : GUARD_BYTES;
}

double tensor_needed_bytes(const tensor *self, int64_t granule_bytes)
{
    const kb_tensor *declared = self->declared;
    if (declared->role == KB_ABSENT)
        return 0;
    const double bytes = span_elements(declared) * (double)kb_dtype_bytes(declared->dtype);
    const double granules = ceil((bytes + 2 * (double)guard_bytes(self)) / (double)granule_bytes);
    return granules * (double)granule_bytes * (declared->role == KB_IN_PLACE ? 2 : 1);
}

static kb_view plain_view(void *data, kb_dtype dtype, int64_t bytes)
{
    return (kb_view){.data = data, .dtype = dtype, .end = bytes / kb_dtype_bytes(dtype)};
}

static void fill_with_guard(const tensor *self, char *start, int64_t bytes)
{
    const kb_view zone = plain_view(start, KB_U8, bytes);
    self->backend->fill(&zone, guard_bits(self->declared, KB_U8));
}

bool tensor_allocate(tensor *self)
{
    kb_tensor *declared = self->declared;
    self->span_bytes = (int64_t)span_elements(declared) * kb_dtype_bytes(declared->dtype);
    const int64_t bytes = self->span_bytes + 2 * guard_bytes(self);
    self->allocation = self->backend->allocate(bytes > 0 ? bytes : 1);
    if (!self->allocation)
        return false;
    declared->data = self->allocation + guard_bytes(self);
    fill_with_guard(self, self->allocation, bytes);
    if (declared->role != KB_IN_PLACE)
        return true;
    self->pristine = self->backend->allocate(self->span_bytes + 1);
    return self->pristine != NULL;
}

void tensor_release(tensor *self)
{
    if (self->allocation)
        self->backend->release(self->allocation);
    if (self->pristine)
        self->backend->release(self->pristine);
    self->allocation = self->pristine = NULL;
}

static scan_totals scan_for(const tensor *self, kb_view view, uint64_t pattern)
{
    const scan_query query = {(int)kb_dtype_bytes(view.dtype), pattern,
                              self->declared->may_be_infinite};
    return self->backend->scan(&view, query);
}

scan_totals tensor_scan(const tensor *self)
{
    return scan_for(self, kb_view_of(self->declared), poison_bits(self->declared->dtype));
}

bool tensor_holds_poison_value(const tensor *self, double value)
{
    const kb_dtype dtype = self->declared->dtype;
    union {
        uint64_t u64;
        uint32_t u32;
        uint16_t u16;
        uint8_t u8;
    } poison = {poison_bits(dtype)};
    return self->declared->role == KB_OUTPUT && kb_load_at(&poison, dtype, 0) == value;
}

void tensor_remember(tensor *self)
{
    if (self->declared->role == KB_IN_PLACE)
        self->backend->copy(self->pristine, self->declared->data, self->span_bytes);
    else if (self->declared->role == KB_INPUT)
        self->drawn_hash = tensor_scan(self).hash;
}

void tensor_reset(const tensor *self)
{
    const kb_tensor *declared = self->declared;
    if (declared->role == KB_IN_PLACE) {
        self->backend->copy(declared->data, self->pristine, self->span_bytes);
    } else if (declared->role == KB_OUTPUT) {
        const kb_view view = kb_view_of(declared);
        self->backend->fill(&view, poison_bits(declared->dtype));
    }
}

static bool zone_is_intact(const tensor *self, char *start)
{
    const kb_view zone = plain_view(start, KB_U8, GUARD_BYTES);
    return scan_for(self, zone, guard_bits(self->declared, KB_U8)).pattern_count == GUARD_BYTES;
}

static bool gaps_are_intact(const tensor *self)
{
    const kb_tensor *declared = self->declared;
    const kb_view elements = kb_view_of(declared);
    const kb_view span = plain_view(declared->data, declared->dtype, self->span_bytes);
    if (span.end == elements.end)
        return true;
    const uint64_t guard = guard_bits(declared, declared->dtype);
    const int64_t intact =
        scan_for(self, span, guard).pattern_count - scan_for(self, elements, guard).pattern_count;
    return intact == span.end - elements.end;
}

const char *tensor_trespass(const tensor *self)
{
    if (!self->unguarded && !zone_is_intact(self, self->allocation))
        return "before the start of";
    if (!self->unguarded &&
        !zone_is_intact(self, self->allocation + GUARD_BYTES + self->span_bytes))
        return "past the end of";
    return gaps_are_intact(self) ? NULL : "between the elements of";
}

void tensor_index(const kb_tensor *declared, int64_t element, int64_t index[KB_MAX_RANK])
{
    for (int dim = declared->rank - 1; dim >= 0; dim--) {
        index[dim] = element % declared->shape[dim];
        element /= declared->shape[dim];
    }
}

int64_t tensor_element_at(const kb_tensor *declared, int64_t offset)
{
    int64_t element = 0;
    for (int64_t above = INT64_MAX; above > 0;) {
        int64_t stride = 0, extent = 1, row_major_stride = 0, inner = 1;
        for (int dim = declared->rank - 1; dim >= 0; inner *= declared->shape[dim--]) {
            if (declared->shape[dim] == 1 || declared->strides[dim] >= above ||
                declared->strides[dim] <= stride)
                continue;
            stride = declared->strides[dim];
            extent = declared->shape[dim];
            row_major_stride = inner;
        }
        const int64_t index = stride > 0 ? pass_earlier(offset / stride, extent - 1) : 0;
        element += index * row_major_stride;
        offset -= index * stride;
        above = stride;
    }
    return element;
}
