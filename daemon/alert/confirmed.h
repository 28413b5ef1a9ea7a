/* confirmed.h: adds the regressions that were measured again to those that detection found. Pure.
 */
#pragma once

#include "store/alerts/confirmations.h"
#include "store/alerts/history.h"

/* Each confirmed regression ends up in `found` exactly once, and is sure. One that a paired run
 * confirmed lies between the two runs whose commits were paired, wherever detection would put it.
 */
void confirmed_merge(const series_history *history, const confirmation_list *confirmed,
                     change_list *found);
