/* suite.h: a suite, parsed and checked against a catalog, which must outlive it.
 * A suite never changes, so threads may share one. suite_free() accepts NULL. */
#pragma once

#include "suite/catalog.h"
#include "suite/target.h"
#include "util/jsonc.h"

enum { SUITE_MAX_CASES = 100000 };

typedef struct suite suite;

suite *suite_read(const char *path, const catalog *cat, kb_error *err);

/* Takes `doc`, even on failure. `name` serves where the suite gives none. */
suite *suite_from_jsonc(jsonc *doc, const char *name, const catalog *cat, kb_error *err);
void suite_free(suite *s);

const char *suite_name(const suite *s);
const char *suite_description(const suite *s); /* NULL where it has none */

/* Arrays of the operators that it uses, and of the ids and models that it names. Borrowed. */
const cJSON *suite_operators(const suite *s);
const cJSON *suite_device_names(const suite *s);

/* The array of cases (see case.h) for one device that pass the filter, which may be NULL.
 * It may be empty. NULL where the suite gives this device one case twice. The caller frees it. */
cJSON *suite_expand(const suite *s, const suite_target *target, const char *filter, kb_error *err);
