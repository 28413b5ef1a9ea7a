/* report_queue.h: the thread for requests that hold every series in memory. They take turns, so the
 * service needs room for only one, and they hold up no other request. Those that wait with the same
 * address share one answer, which is read after all of them arrived. */
#pragma once

#include "http/exchange.h"

enum { HEAVY_MAX_WAITING = 128 }; /* a request with a write token is taken regardless */

typedef struct heavy_queue heavy_queue;

heavy_queue *heavy_start(const http_api *api, kb_error *err);

/* The first answers all that wait, and refuses later ones. Both accept NULL. */
void heavy_stop(heavy_queue *queue);
void heavy_free(heavy_queue *queue);

/* Suspends the connection until the request has its `heavy_answer`. */
bool heavy_submit(heavy_queue *queue, http_request *req, kb_error *err);

enum MHD_Result heavy_answer_send(const http_request *req);
void heavy_answer_release(heavy_answer *answer); /* accepts NULL */
