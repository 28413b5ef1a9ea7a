/* alloc.h: allocation that cannot return NULL. Inputs are bounded before they are stored, so
 * running out of memory is the machine's fault and ends the process. Release with free(). */
#pragma once

#include <stddef.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

void *alloc_zeroed(size_t count, size_t size) __attribute__((returns_nonnull));
void *alloc_resize(void *block, size_t count, size_t size) __attribute__((returns_nonnull));

/* Returns `items` with room for one more after `count`, doubling `*capacity` as needed. */
void *alloc_grow(void *items, size_t count, size_t *capacity, size_t size)
    __attribute__((returns_nonnull));

/* Ends the process if another allocator's result is NULL. */
void *alloc_checked(void *block) __attribute__((returns_nonnull));
