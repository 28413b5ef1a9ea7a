/* enum_names.h: the model's enums are words in JSON and SQL. Each has a table of names by value. */
#pragma once

#include "base/alloc.h"
#include "base/text.h"

/* The index of `name` in the table, or `otherwise`. NULL matches an entry that is NULL. */
static inline int enum_find(const char *const *names, size_t count, const char *name, int otherwise)
{
    for (size_t i = 0; i < count; i++) {
        if (text_equal(names[i], name))
            return (int)i;
    }
    return otherwise;
}

#define ENUM_FIND(names, name, otherwise) enum_find(names, COUNT_OF(names), name, otherwise)
