/* news.h: turns alerts and failed runs into deliveries for the configured notifications. */
#pragma once

#include "service/service.h"

/* Files all that is new. An item and its deliveries are one transaction, so a crash neither drops
 * nor repeats it. What happens while no notification wants it is never sent later. */
bool news_file(const service *svc, bool *filed_any, kb_error *err);
