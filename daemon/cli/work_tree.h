/* work_tree.h: the project around the current folder, as the head of a gate. */
#pragma once

#include "cli/local.h"
#include "util/git_work_tree.h"

typedef struct {
    setup here; /* only its configuration */
    local_project local;
    char *scratch; /* a private folder, which work_tree_close() removes */
    work_tree_pair pair;
} work_tree;

/* Call work_tree_close() either way. */
bool work_tree_open(work_tree *tree, const cli_args *args, kb_error *err);
void work_tree_close(work_tree *tree);

/* The project's only suite, or else its `smoke`. The caller frees the name. */
char *work_tree_default_suite(const work_tree *tree, kb_error *err);

/* Snapshots the files into a new repository at `copy`, finds the base from the options, and prints
 * both sides on stderr. */
bool work_tree_pair_up(work_tree *tree, const cli_args *args, const char *copy, kb_error *err);

/* Calls work_tree_pair_up(), and gives the path and the body of POST patches, which the caller
 * frees. `request` is from run_flags_to_request(). */
bool work_tree_make_patch(work_tree *tree, const cli_args *args, const cJSON *request, char **path,
                          char **diff, kb_error *err);
