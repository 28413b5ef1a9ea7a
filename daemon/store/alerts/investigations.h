/* investigations.h: the progress of each regression's bisection. */
#pragma once

#include "model/investigation.h"
#include "store/store.h"

/* A bisection of the project that can take a step, or NULL. It is BISECT_NEW again if its alert's
 * commits have moved, or its run has been deleted. */
bisection *store_investigation_due(store_tx *tx, const char *project);

/* Fills `cases` with the alert's series that a job measured, worst first. The worst one decides the
 * suite and the device, and series of any other are left out. Returns a paired run of the alert's
 * two commits that has already confirmed them all, or 0. */
int64_t store_investigation_subjects(store_tx *tx, int64_t alert, remeasurement *cases);

/* `run` is the run to wait for. With 0, the bisection has ended. */
void store_investigation_save(store_tx *tx, const bisection *bis, int64_t run);
