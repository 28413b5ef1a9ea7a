/* disassembly.h: kernels that are waiting for nvdisasm, and the results that want their SASS.
 * nvdisasm takes a third of a second to start, while the GPU waits. So each hash is disassembled
 * once, and several run in parallel. Start from {0}. */
#pragma once

#include "exec/sass.h"

typedef struct {
    struct disassembly_kernel *kernels;
    size_t count, capacity;
} disassembly;

/* `result` is borrowed until disassembly_finish(). The rest is copied. */
void disassembly_add(disassembly *pending, cJSON *result, const char *hash, const char *arch,
                     const char *base64);

/* Adds `machine_code` to the results, and empties `pending`. `code` is as for sass_disassemble().
 * A failure is only logged. */
void disassembly_finish(disassembly *pending, const runner_code *code, const child_watch *watch);
