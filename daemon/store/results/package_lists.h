/* package_lists.h: keeps each list of installed packages (model/packages.h) once. */
#pragma once

#include "store/store.h"

void store_packages_save(store_tx *tx, const cJSON *result); /* one that carries its list */

/* Adds the list that `software` names to `lists`, as null if it is not known. Gives the list if it
 * is known and new to `lists`. */
const cJSON *store_packages_collect(store_tx *tx, cJSON *lists, const cJSON *software);
