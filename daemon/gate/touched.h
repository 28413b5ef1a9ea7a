/* touched.h: whether a change between two commits touches a benchmark's `paths`. One thread uses
 * one. */
#pragma once

#include "util/git.h"

typedef struct touched_files touched_files;

/* NULL where everything counts as touched: kbench.json changed, or git could not tell. */
touched_files *touched_new(const git_repo *repo, const char *base, const char *head);
void touched_free(touched_files *touched); /* accepts NULL */

/* A pattern that matches no file of the head counts as touched, so that a typing error or a
 * renamed folder cannot switch a benchmark off. */
bool touched_any(touched_files *touched, const cJSON *patterns);
