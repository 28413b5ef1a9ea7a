/* verdict_thread.h: the thread that judges each paired run whose jobs are all done.
 *
 * Such a run stays open until its verdict is stored, and one short write sets both the verdict and
 * the state `done`. So the comparison needs no writer's lock, no client sees a finished gate
 * without a verdict, and a run that a kill left open is judged at the next start. */
#pragma once

#include "model/gate.h"
#include "service/service_thread.h"

service_thread *verdict_thread_start(const service *svc, kb_error *err);

/* Judges a paired run that was measured elsewhere, before the import shows it. */
gate_outcome verdict_judge_upload(store_tx *tx, int64_t run);
