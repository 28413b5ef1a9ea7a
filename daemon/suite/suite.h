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
/* For one Python script, named after its file. `args` may be NULL. */
suite *suite_of_script(const char *path, const char *const *args, kb_error *err);

/* Call it before the suite is expanded or shared, with the folder in which its scripts run. It
 * fails if a `script` matches no file, but the suite can still be run: that one gives an error. */
bool suite_find_scripts(suite *s, const char *folder, kb_error *err);

/* The same for a commit that is older than the suite: a `script` that it lacks gives no case. */
void suite_find_scripts_if_present(suite *s, const char *folder);

void suite_free(suite *s);

const char *suite_name(const suite *s);
const char *suite_description(const suite *s); /* NULL where it has none */

/* Arrays of the operators that it uses, and of the ids and models that it names. Borrowed. */
const cJSON *suite_operators(const suite *s);
const cJSON *suite_device_names(const suite *s);

/* The array of cases (see case.h) for one device that pass the filter, which may be NULL.
 * It may be empty. NULL where the suite gives this device one case twice. The caller frees it. */
cJSON *suite_expand(const suite *s, const suite_target *target, const char *filter, kb_error *err);
