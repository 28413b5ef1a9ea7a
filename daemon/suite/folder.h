/* folder.h: the suites in a folder, which are its .jsonc and .json files, each known by its
 * `name`, or else by its file's. They are read anew on every call, and a broken one does not
 * affect the others. */
#pragma once

#include "suite/suite.h"
#include "util/strv.h"

/* ERROR_NOT_FOUND, with the nearest name, where there is none; ERROR_INVALID where it is broken.
 * The name is only ever compared, so it may come from anyone. */
suite *suite_folder_find(const char *folder, const char *name, const catalog *cat, kb_error *err);

/* Adds their names, sorted. False where the folder cannot be read. */
bool suite_folder_names(const char *folder, strv *names, kb_error *err);

/* An array, sorted by name, of {"name", "description", "operators": [NAME]}, or {"name", "error"}
 * for a broken one. NULL where the folder cannot be read. The caller frees it. */
cJSON *suite_folder_list(const char *folder, const catalog *cat, kb_error *err);
