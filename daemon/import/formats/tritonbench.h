/* tritonbench.h: what tritonbench's JSON shares with its table. */
#pragma once

#include "import/reader.h"

bool tritonbench_read_rows(import_job *job, table *rows, const char *operator_name, kb_error *err);
