/* report_queue.h: the thread for requests that hold every series in memory. They take turns, so the
 * service needs room for only one, and they hold up no other request. Those that wait with the same
 * address share one answer, which is read after all of them arrived. */
#pragma once

#include "http/exchange.h"

enum { REPORT_QUEUE_MAX_WAITING = 128 }; /* a request with a write token is taken regardless */

typedef struct report_queue report_queue;

report_queue *report_queue_start(const http_api *api, kb_error *err);

/* The first answers all that wait, and refuses later ones. Both accept NULL. */
void report_queue_stop(report_queue *queue);
void report_queue_free(report_queue *queue);

/* Suspends the connection until the request has its `report_answer`. */
bool report_queue_submit(report_queue *queue, http_request *req, kb_error *err);

enum MHD_Result report_answer_send(const http_request *req);
void report_answer_release(report_answer *answer); /* accepts NULL */
