/* absences.h: series that a later run should have had and did not. Such a series gains no point,
 * so nothing else lists it as changed. */
#pragma once

#include "store/store.h"

/* Those that are not recorded yet. It only reads. The caller frees the list. */
cJSON *store_absences_find(store_tx *tx, const char *project);

/* Records one item of that list, and lists its series as changed. */
void store_absence_add(store_tx *tx, const cJSON *absence);
