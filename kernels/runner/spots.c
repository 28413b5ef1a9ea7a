#include "runner/spots.h"

#include "runner/accuracy.h"

/* Two correct answers may err in opposite directions, and a few elements vary more than all do. */
#define TOLERANCE_FACTOR 2
#define NORM_FACTOR (TOLERANCE_FACTOR * BLOCK_NORM_SLACK)

static bool has_spots(const operands *memory, int i)
{
    return tensor_is_written(&memory->declared[i]) && !memory->tensors[i].omitted &&
           kb_element_count(&memory->declared[i]) > 0;
}

bool spots_open(spots *self, const operands *memory)
{
    *self = (spots){.memory = memory};
    int count = 0;
    for (int i = 0; i < memory->count; i++) {
        self->first_of[i] = count;
        count += has_spots(memory, i) ? SPOT_SLOTS * SPOT_COUNT : 0;
    }
    if (count > 0)
        self->bits = memory->device->backend->allocate(count * (int64_t)sizeof *self->bits);
    return count == 0 || self->bits;
}

void spots_close(spots *self)
{
    if (self->bits)
        self->memory->device->backend->release(self->bits);
    self->bits = NULL;
}

static spot_query query_for(const spots *self, int output, int slot)
{
    const kb_tensor *declared = &self->memory->declared[output];
    return (spot_query){.view = kb_view_of(declared),
                        .width = (int)kb_dtype_bytes(declared->dtype),
                        .seed = kb_random_bits(self->memory->seed, SEED_SPOTS),
                        .bits = self->bits + self->first_of[output] + (ptrdiff_t)slot * SPOT_COUNT};
}

void spots_take(const spots *self, int slot)
{
    for (int i = 0; i < self->memory->count; i++) {
        if (!has_spots(self->memory, i))
            continue;
        const spot_query query = query_for(self, i, slot);
        self->memory->device->backend->copy_spots(&query);
    }
}

/* A fault of the device is left for the caller's next device_finish(). */
static spot_query fetch(const spots *self, int output, int slot, uint64_t bits[SPOT_COUNT])
{
    const backend *on = self->memory->device->backend;
    const spot_query query = query_for(self, output, slot);
    memset(bits, 0, SPOT_COUNT * sizeof *bits);
    on->copy(bits, query.bits, SPOT_COUNT * sizeof *bits);
    on->finish(&(kb_error){0});
    return query;
}

static double value_of(uint64_t bits, kb_dtype dtype)
{
    const union {
        uint64_t u64;
        uint32_t u32;
        uint16_t u16;
        uint8_t u8;
    } element = {bits};
    return kb_load_at(&element, dtype, 0);
}

static bool output_differs(const spots *self, int output, int slot, int right_slot)
{
    uint64_t bits[SPOT_COUNT], right_bits[SPOT_COUNT];
    const spot_query query = fetch(self, output, slot, bits);
    fetch(self, output, right_slot, right_bits);
    if (memcmp(bits, right_bits, sizeof bits) == 0)
        return false;
    double got[SPOT_COUNT], expected[SPOT_COUNT];
    for (int place = 0; place < SPOT_COUNT; place++) {
        got[place] = value_of(bits[place], query.view.dtype);
        expected[place] = value_of(right_bits[place], query.view.dtype);
    }
    const kb_tolerance own = self->memory->declared[output].tolerance;
    const comparison pair = {.got = {.data = got, .dtype = KB_F64},
                             .expected = expected,
                             .count = SPOT_COUNT,
                             .tolerance = {TOLERANCE_FACTOR * own.rtol, TOLERANCE_FACTOR * own.atol,
                                           NORM_FACTOR * own.norm}};
    error_totals totals;
    host_backend.compare(&pair, &totals);
    return accuracy_judge(&totals, 1, pair.tolerance).tolerance_used > 1;
}

bool spots_differ(const spots *self, int slot, int other_slot)
{
    for (int i = 0; i < self->memory->count; i++)
        if (has_spots(self->memory, i) && output_differs(self, i, slot, other_slot))
            return true;
    return false;
}

double spots_rms(const spots *self, int output, int slot)
{
    uint64_t bits[SPOT_COUNT];
    const spot_query query = fetch(self, output, slot, bits);
    double squares = 0;
    for (int place = 0; place < SPOT_COUNT; place++) {
        const double value = value_of(bits[place], query.view.dtype);
        squares += isfinite(value) ? value * value : 0;
    }
    return sqrt(squares / SPOT_COUNT);
}

int spots_find_unchanged(const spots *self, int output, int slot, int other_slot,
                         int64_t elements[SPOT_COUNT])
{
    if (!has_spots(self->memory, output))
        return 0;
    uint64_t bits[SPOT_COUNT], other_bits[SPOT_COUNT];
    const spot_query query = fetch(self, output, slot, bits);
    fetch(self, output, other_slot, other_bits);
    int count = 0;
    for (int place = 0; place < SPOT_COUNT; place++)
        if (bits[place] == other_bits[place])
            elements[count++] = pass_spot_element(&query, place);
    return count;
}
