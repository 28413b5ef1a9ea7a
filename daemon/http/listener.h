/* listener.h: the listening socket. It is opened before anything else starts, so that a port in
 * use is reported first, and in the system's words. */
#pragma once

#include "config/config.h"

typedef struct {
    int fd;
    bool loopback;
    char url[320];         /* "http://HOST:PORT", with the port that it really got */
    char browser_url[320]; /* the same, but with "localhost" for "every address" */
} http_listener;

bool http_listen(const listen_address *address, http_listener *listener, kb_error *err);

/* A socket of the abstract namespace, which takes no port and leaves no file. */
bool http_listen_unix(const char *name, http_listener *listener, kb_error *err);
