/* connections.h: keeps room for the next client. At its own limit libmicrohttpd leaves newcomers
 * hanging, and its timeout spares a client that sends a byte now and then. So past a lower limit,
 * each new connection closes the one whose last request is the longest ago. */
#pragma once

#include <microhttpd.h>
#include <stdbool.h>

enum { CONNECTIONS_MAX = 640 };

typedef struct connections connections;

connections *connections_new(void);
void connections_free(connections *all);

/* For MHD_OPTION_NOTIFY_CONNECTION, with a `connections` as the context. */
void connections_notify(void *context, struct MHD_Connection *connection, void **socket_state,
                        enum MHD_ConnectionNotificationCode code);

/* Makes a connection the last to be closed; or, with `spared`, never, until the next call. */
void connections_touch(connections *all, struct MHD_Connection *connection, bool spared);
