/* suite_times.h: when suites have added to the history of their projects' default branches. */
#pragma once

#include "store/store.h"

typedef struct {
    char *project;
    char *suite; /* NULL for imports that name none */
} store_suite;

typedef struct {
    store_suite *items;
    size_t count, capacity;
} store_suite_list;

store_suite_list store_suites_of_runs(store_tx *tx, const cJSON *runs); /* an array of ids */
void store_suite_list_free(store_suite_list *list);

typedef struct {
    int64_t run; /* 0 for none */
    int64_t time_ms;
    bool followed; /* a push started it */
} store_suite_run;

/* The suite's newest run before that time that measured a case, or tried to. */
store_suite_run store_suite_run_before(store_tx *tx, const store_suite *suite, int64_t time_ms);
