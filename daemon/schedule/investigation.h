/* investigation.h: from a regression in history to the commit that caused it, one paired run at a
 * time. It decides; investigate_stage.c stores and queues. Private to this folder. */
#pragma once

#include "compare/stored.h"
#include "project/git.h"

/* The objects are borrowed. `finding` is what the alert shows, and `search` is the rest. */
typedef struct {
    const git_repo *repo;
    const char *good, *bad;
    cJSON *finding, *search;
} investigation;

/* After each of these, either the finding has an `outcome`, or the search has the `next` run: its
 * `purpose`, `commit`, `base` and `only`. `subjects` is from store_investigation_subjects(). */
void investigation_begin(const investigation *inv, const cJSON *subjects);
void investigation_learn(const investigation *inv, const stored_comparison *last_run);

void investigation_end(const investigation *inv, const char *outcome, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
