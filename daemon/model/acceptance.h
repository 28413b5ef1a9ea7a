/* acceptance.h: a person's decision that some cases need not keep a gate from passing. */
#pragma once

#include <stddef.h>
#include <stdint.h>

typedef struct {
    const char *filter; /* NULL for every case */
    const char *reason, *by;
    int64_t time_ms;
} acceptance;

/* Start from {0}. It owns copies of its strings. */
typedef struct {
    acceptance *items;
    size_t count, capacity;
} acceptance_list;

void acceptance_list_add(acceptance_list *list, acceptance item);
void acceptance_list_free(acceptance_list *list);
