/* tensor.h: one tensor's memory. Guard zones lie before and after it, and the gaps of a strided
 * view are guarded too. */
#pragma once

#include "runner/backend.h"

typedef struct {
    const char *name;
    kb_tensor *declared;
    const backend *backend;
    bool unguarded;     /* the allocation is exactly the span */
    int64_t span_bytes; /* from its first element to the end of its last */
    char *allocation;
    void *pristine;      /* an in-place tensor as it was drawn */
    uint64_t drawn_hash; /* of an input as it was drawn */
    bool omitted;        /* an output that the impl does not produce */
} tensor;

/* Checks a declaration, and gives it row-major strides if it has none. */
bool tensor_lay_out(kb_tensor *declared, kb_error *err);

/* A double, because a wild shape can need more than an integer holds. */
double tensor_needed_bytes(const tensor *self, int64_t granule_bytes);

bool tensor_allocate(tensor *self); /* sets declared->data */
void tensor_release(tensor *self);

bool tensor_is_read(const kb_tensor *declared);
bool tensor_is_written(const kb_tensor *declared);

void tensor_remember(tensor *self); /* what was just drawn is what it must stay, or return to */
void tensor_reset(const tensor *self);

scan_totals tensor_scan(const tensor *self); /* counts the poison */
bool tensor_holds_poison_value(const tensor *self, double value);

/* Where something was written that is none of its elements, or NULL. */
const char *tensor_trespass(const tensor *self);

/* Splits a row-major element number into one index for each dimension. */
void tensor_index(const kb_tensor *declared, int64_t element, int64_t index[KB_MAX_RANK]);

/* The row-major number of the element at an offset from the first, or of one before a gap. */
int64_t tensor_element_at(const kb_tensor *declared, int64_t offset);
