/* absences.h: series that a later run should have had and did not. Such a series gains no point,
 * so nothing else lists it as changed. */
#pragma once

#include "store/store.h"

typedef struct {
    int64_t series, last_result;
    int64_t run;  /* that should have had it */
    bool retired; /* its suite no longer has it */
} series_absence;

typedef struct {
    series_absence *items; /* the caller frees them */
    size_t count, capacity;
} absence_list;

/* Those that are not recorded yet. It only reads. */
absence_list store_absences_find(store_tx *tx, const char *project);

/* Records it, and lists its series as changed. */
void store_absence_add(store_tx *tx, const series_absence *absence);
