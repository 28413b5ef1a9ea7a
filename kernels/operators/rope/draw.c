/* Fills cos and sin from a real model's angles, computed in fp64 and rounded once. */
#include "kbench_math.h"
#include "rope.h"

#define WAVELENGTH_BASE 10000.0

typedef struct {
    kb_view cosines, sines;
    int64_t t, d;
} tables;

KB_FUNCTION void fill_entry(const tables *table, int64_t element)
{
    const int64_t position = element / table->d % table->t, i = element % (table->d / 2);
    const double angle = (double)position * pow(WAVELENGTH_BASE, -2 * (double)i / (double)table->d);
    kb_store(&table->cosines, element, cos(angle));
    kb_store(&table->sines, element, sin(angle));
}

KB_DEFINE_LOOP(fill_entries, tables, fill_entry)

kb_status rope_draw(kb_call *call)
{
    if (call->params[TABLES].integer != ANGLES)
        return KB_OK;
    const rope_shape s = rope_shape_of(call);
    const tables table = {
        .cosines = kb_reader(call, COS), .sines = kb_reader(call, SIN), .t = s.t, .d = s.d};
    return fill_entries(call, &table, kb_units(call, s.batch * s.t, s.d));
}
