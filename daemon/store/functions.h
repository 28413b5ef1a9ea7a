/* functions.h: the model's rules as SQL functions, so that no query restates them.
 *
 *   is_good(status, reason, verdict)        0 or 1
 *   is_cut_short(status, reason)            0 or 1
 *   verdict_has_failed(verdict)             0 or 1
 *   pair_holds(word, operator, impl, params)  0 or 1, for a KEY=VALUE word of a filter
 *   run_gate(state, unbuilt_side, gate)     a paired run's verdict, or NULL until it has ended
 *
 * The schema must not use them, or other programs could not read the database. */
#pragma once

#include "store/tx.h"

void db_add_functions(store_tx *tx);
