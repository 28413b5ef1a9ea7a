/* fuzz.h: what every target has. A target is one file, fuzz_NAME.c, and the folder inputs/NAME/.
 * It finds a fault by crashing, so each check here aborts. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/alloc.h"
#include "base/error.h"
#include "base/json.h"
#include "base/text.h"

/* The target defines this. `bytes` has a NUL after its `size` bytes, and may be changed. */
void fuzz_one(char *bytes, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size); // NOLINT: libFuzzer's name

void fuzz_require(bool holds, const char *claim);

/* Returns `ok`. A refusal must have a kind and a message, and must not blame the program. */
bool fuzz_accepted(bool ok, const kb_error *err);

/* What we print of a value must be UTF-8, and JSON again. */
void fuzz_check_json(const cJSON *value);
void fuzz_check_utf8(const char *text);

/* The next NAME=VALUE of a query, cut in place; NULL at the end. `*value` is NULL without a "=". */
char *fuzz_next_field(char **query, char **value);

char *fuzz_build_path(const char *name); /* within the build folder; the caller frees it */
