/* peers.h: other libraries' impls of the built-in operators. They are written in Python, but their
 * names are read from the text of their files, so a suite is valid without an interpreter. */
#pragma once

#include "base/error.h"
#include "base/json.h"

/* Adds them to the `operators` of a describe reply, with `"peer": true` and no `kinds`: only trying
 * shows where one runs, and so it runs only where a suite names it. */
bool peers_describe(cJSON *operators, kb_error *err);

/* The file that declares this impl, which the caller frees; NULL if it is no peer, or none for
 * this kind of device. */
char *peers_file(const char *operator_name, const char *impl_name, const char *kind);

/* Adds those that one file's text declares to `found`: {OPERATOR: {IMPL: {"path", "on_host"}}}. */
void peers_scan(cJSON *found, const char *text, const char *path);
