/* server.h: the HTTP server, on threads of its own. */
#pragma once

#include "http/listener.h"
#include "http/route.h"

typedef struct http_server http_server;

/* Takes the listener's socket. `allowed_hosts`, which ends with NULL, are the names that a
 * loopback service answers to besides localhost. It and what `api` points to outlive the server. */
http_server *http_server_start(const http_api *api, const http_listener *listener,
                               const char *const *allowed_hosts, kb_error *err);

/* Answers those who are waiting, then closes every connection. Accepts NULL. */
void http_server_stop(http_server *server);
