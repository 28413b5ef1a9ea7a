#include "http/listener.h"

#include <errno.h>
#include <netdb.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/text.h"

/* Gives -1, with errno set, on failure. */
static int open_socket(const struct addrinfo *where)
{
    const int fd = socket(where->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0)
        return -1;
    const int on = 1;
    setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
    if (bind(fd, where->ai_addr, where->ai_addrlen) == 0 && listen(fd, SOMAXCONN) == 0)
        return fd;
    const int cause = errno;
    close(fd);
    errno = cause;
    return -1;
}

static void describe(http_listener *listener)
{
    struct sockaddr_storage bound;
    socklen_t size = sizeof bound;
    char host[256] = "", port[8] = "";
    getsockname(listener->fd, (struct sockaddr *)&bound, &size);
    getnameinfo((struct sockaddr *)&bound, size, host, sizeof host, port, sizeof port,
                NI_NUMERICHOST | NI_NUMERICSERV);
    listener->loopback = text_starts_with(host, "127.") || text_equal(host, "::1");
    const bool v6 = strchr(host, ':');
    snprintf(listener->url, sizeof listener->url, "http://%s%s%s:%s", v6 ? "[" : "", host,
             v6 ? "]" : "", port);
    if (text_equal(host, "0.0.0.0") || text_equal(host, "::"))
        snprintf(listener->browser_url, sizeof listener->browser_url, "http://localhost:%s", port);
    else
        text_copy(listener->browser_url, sizeof listener->browser_url, listener->url);
}

bool http_listen(const listen_address *address, http_listener *listener, kb_error *err)
{
    char port[16];
    snprintf(port, sizeof port, "%d", address->port);
    const struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV};
    struct addrinfo *found = NULL;
    const int code = getaddrinfo(address->host, port, &hints, &found);
    if (code != 0)
        return error_set(err, ERROR_INVALID, "cannot listen on %s: %s", address->host,
                         gai_strerror(code));
    listener->fd = -1;
    for (const struct addrinfo *where = found; where && listener->fd < 0; where = where->ai_next)
        listener->fd = open_socket(where);
    const int cause = errno;
    freeaddrinfo(found);
    if (listener->fd < 0)
        return error_set(err, ERROR_UNAVAILABLE, "cannot listen on %s:%s: %s; see --listen",
                         address->host, port, strerror(cause));
    describe(listener);
    return true;
}

bool http_listen_unix(const char *name, http_listener *listener, kb_error *err)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    text_copy(address.sun_path + 1, sizeof address.sun_path - 1, name);
    const struct addrinfo where = {
        .ai_family = AF_UNIX,
        .ai_addr = (struct sockaddr *)&address,
        .ai_addrlen = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + strlen(name))};
    *listener = (http_listener){.fd = open_socket(&where), .loopback = true, .url = "a socket"};
    return listener->fd >= 0 ||
           error_set(err, ERROR_UNAVAILABLE, "cannot listen on a socket: %s", strerror(errno));
}
