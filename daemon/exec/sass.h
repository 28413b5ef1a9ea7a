/* sass.h: machine code as text, through nvdisasm, and its instructions counted by kind. */
#pragma once

#include "base/json.h"
#include "exec/runner/code.h"
#include "util/child_run.h"

/* The instructions, one to a line and without addresses; the caller frees them. NULL where nvdisasm
 * is absent or fails. The bytes are untrusted, so nvdisasm runs with the user and confinement of
 * `code`, which may be NULL. */
char *sass_disassemble(const char *arch, const char *base64, const runner_code *code,
                       const child_watch *watch, kb_error *err);

/* {"all": 412, "global_load_128": 4, "tensor": 16, …}, without the kinds that do not occur. */
cJSON *sass_count_instructions(const char *sass);
