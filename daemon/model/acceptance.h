/* acceptance.h: a person's decision that some cases need not keep a gate from passing. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* What blocked the gate for one case when a person accepted it. */
typedef struct {
    int64_t series;
    unsigned holdups; /* a bit for each compare_holdup that is not about its speed */
    double slowdown;  /* as a share; NaN where its speed did not block the gate */
} accepted_case;

typedef struct {
    const char *filter; /* NULL for every case */
    const char *reason, *by;
    int64_t time_ms;
    /* For one that was given in an earlier gate, the one case that it covers; else `series` is 0.
     */
    accepted_case inherited;
} acceptance;

/* Start from {0}. It owns copies of its strings. */
typedef struct {
    acceptance *items;
    size_t count, capacity;
} acceptance_list;

void acceptance_list_add(acceptance_list *list, acceptance item);
void acceptance_list_free(acceptance_list *list);
