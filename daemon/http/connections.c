#include "http/connections.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/queue.h>
#include <sys/socket.h>

#include "base/alloc.h"

typedef struct seat {
    int fd;
    bool spared, dismissed; /* one that is neither is in `closable` */
    TAILQ_ENTRY(seat) link;
} seat;

struct connections {
    pthread_mutex_t mutex;
    size_t count;                /* without the dismissed, which are about to close */
    TAILQ_HEAD(, seat) closable; /* the next to go is first */
};

connections *connections_new(void)
{
    connections *all = alloc_zeroed(1, sizeof *all);
    pthread_mutex_init(&all->mutex, NULL);
    TAILQ_INIT(&all->closable);
    return all;
}

void connections_free(connections *all)
{
    pthread_mutex_destroy(&all->mutex);
    free(all);
}

static void give_up(connections *all, seat *taken)
{
    if (!taken->spared)
        TAILQ_REMOVE(&all->closable, taken, link);
    taken->dismissed = true;
    all->count--;
}

static seat *arrive(connections *all, struct MHD_Connection *connection)
{
    seat *taken = alloc_zeroed(1, sizeof *taken);
    taken->fd = MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
    TAILQ_INSERT_TAIL(&all->closable, taken, link);
    if (++all->count > CONNECTIONS_MAX) {
        seat *oldest = TAILQ_FIRST(&all->closable);
        /* Its own thread sees the hang-up and closes it. The descriptor is still this connection's,
         * since libmicrohttpd notifies before it closes one. */
        shutdown(oldest->fd, SHUT_RDWR);
        give_up(all, oldest);
    }
    return taken;
}

void connections_notify(void *context, struct MHD_Connection *connection, void **socket_state,
                        enum MHD_ConnectionNotificationCode code)
{
    connections *all = context;
    seat *taken = *socket_state;
    pthread_mutex_lock(&all->mutex);
    if (code == MHD_CONNECTION_NOTIFY_STARTED) {
        *socket_state = arrive(all, connection);
    } else if (taken) {
        if (!taken->dismissed)
            give_up(all, taken);
        free(taken);
        *socket_state = NULL;
    }
    pthread_mutex_unlock(&all->mutex);
}

void connections_touch(connections *all, struct MHD_Connection *connection, bool spared)
{
    seat *taken =
        MHD_get_connection_info(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
    pthread_mutex_lock(&all->mutex);
    if (taken && !taken->dismissed) {
        if (!taken->spared)
            TAILQ_REMOVE(&all->closable, taken, link);
        if (!spared)
            TAILQ_INSERT_TAIL(&all->closable, taken, link);
        taken->spared = spared;
    }
    pthread_mutex_unlock(&all->mutex);
}
