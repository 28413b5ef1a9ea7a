/* nvbench.h: what NVBench's CSV shares with its JSON. */
#pragma once

#include "import/reader.h"

/* Emits a state's result, which without a cold time says why it has none, and then its batch time
 * where `batch` is not NULL. Takes both. */
bool nvbench_emit_times(import_job *job, cJSON *result, bool lacks_cold_time, cJSON *batch,
                        double batch_s, kb_error *err);
