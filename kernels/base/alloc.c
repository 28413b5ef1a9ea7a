#include "base/alloc.h"

#include <stdio.h>
#include <stdlib.h>

void *alloc_checked(void *block)
{
    if (!block) {
        fputs("out of memory\n", stderr);
        abort();
    }
    return block;
}

void *alloc_zeroed(size_t count, size_t size)
{
    return alloc_checked(calloc(count ? count : 1, size));
}

void *alloc_resize(void *block, size_t count, size_t size)
{
    return alloc_checked(reallocarray(block, count ? count : 1, size));
}

void *alloc_grow(void *items, size_t count, size_t *capacity, size_t size)
{
    if (count < *capacity)
        return items;
    *capacity = count < 8 ? 16 : 2 * count;
    return alloc_resize(items, *capacity, size);
}
