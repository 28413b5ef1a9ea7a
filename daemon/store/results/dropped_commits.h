/* dropped_commits.h: commits that a force push took off a project's default branch. Their history
 * runs move to the branch "(left BRANCH)", and move back if the branch regains them. */
#pragma once

#include "store/store.h"

/* For the store's queries: the branch that the runs dropped from `branch` are filed under. */
#define LEFT_BRANCH(branch) "('(left ' || " branch " || ')')"

typedef struct {
    const char *project, *name; /* the name is that of the project's default branch */
} store_branch;

bool store_branch_tip_is(store_tx *tx, const store_branch *branch, const char *commit);

/* An array of commits that the branch is known to have held: its tip at the last fetch. Before a
 * tip is recorded, the commits that the service itself found on the branch for its runs. */
cJSON *store_branch_former_tips(store_tx *tx, const store_branch *branch);

/* Records a new tip, with the arrays of commits that the branch has lost and gained. */
void store_branch_tip_set(store_tx *tx, const store_branch *branch, const char *tip,
                          const cJSON *lost, const cJSON *gained);

bool store_branch_has_dropped_commits(store_tx *tx, const store_branch *branch);

typedef enum { RUNS_LEAVE, RUNS_RETURN } run_move;

/* An array of the ids of the runs that have yet to move that way. */
cJSON *store_runs_to_move(store_tx *tx, const store_branch *branch, run_move move);

/* Moves those runs with their points, and updates their series' summaries. */
void store_runs_move(store_tx *tx, const store_branch *branch, run_move move, const cJSON *runs);
