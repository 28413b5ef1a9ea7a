/* fakes.h: stands in for every child process and every server, so that no input can start a
 * command or open a connection. They speak the pieces of a script in turn, and then fall silent.
 *
 * Form feeds part the pieces. A child gives one for each request, or at the end of its input; one
 * that starts with "!" goes to stderr, and makes it fail. A server's piece is its status, header
 * lines, an empty line and the body. $VERSION and $COMMIT stand for those of this build. */
#pragma once

#include "suite/catalog.h"

void fakes_play(const char *script, size_t size); /* borrows it; NULL ends the script */

/* Asks the real runner, which is the one command that is ever started. */
catalog *fakes_describe_built_in(void);
