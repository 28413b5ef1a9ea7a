/* report_queue.h: a thread for requests that may hold many series in memory. They take turns, so
 * the service needs room for only one in each queue, and they block no other request. Waiting
 * requests for the same URL share one answer, which is read after all of them arrived. */
#pragma once

#include "http/exchange.h"

enum { REPORT_QUEUE_MAX_WAITING = 128 }; /* a request with a write token is taken regardless */

typedef struct report_queue report_queue;

/* With `keeps_overview`, the thread also brings the overview up to date after runs and analysis. */
report_queue *report_queue_start(const http_api *api, bool keeps_overview, kb_error *err);

/* The first answers all that wait, and refuses later ones. Both accept NULL. */
void report_queue_stop(report_queue *queue);
void report_queue_free(report_queue *queue);

/* Suspends the connection until the request has its `report_answer`. */
bool report_queue_submit(report_queue *queue, http_request *req, kb_error *err);

enum MHD_Result report_answer_send(const http_request *req);
void report_answer_release(report_answer *answer); /* accepts NULL */
