#include "runner/channel.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static FILE *requests, *replies;

/* A hung kernel never comes back to read the end of input, and a service that was killed sends no
 * signal. Its closed pipe is the one sign that also travels through a launcher. */
static void *leave_with_the_reader(void *unused)
{
    struct pollfd watched = {.fd = fileno(replies)};
    while (poll(&watched, 1, -1) < 0 && errno == EINTR)
        continue;
    if (getpgrp() == getpid())
        kill(0, SIGKILL); /* Compilers and other children of an impl go too. */
    _exit(EXIT_FAILURE);
    return unused;
}

static FILE *move_aside(int descriptor, int replacement, const char *mode)
{
    const int moved = fcntl(descriptor, F_DUPFD_CLOEXEC, 10);
    return moved < 0 || dup2(replacement, descriptor) < 0 ? NULL : fdopen(moved, mode);
}

bool channel_open(kb_error *err)
{
    const int nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);
    requests = nothing < 0 ? NULL : move_aside(STDIN_FILENO, nothing, "r");
    replies = requests ? move_aside(STDOUT_FILENO, STDERR_FILENO, "w") : NULL;
    if (!replies)
        return error_set(err, ERROR_INTERNAL, "cannot take over the standard streams: %s",
                         strerror(errno));
    close(nothing);
    setvbuf(stdout, NULL, _IOLBF, 0); /* What an impl printed should survive its crash. */

    pthread_t watcher;
    const int status = pthread_create(&watcher, NULL, leave_with_the_reader, NULL);
    if (status != 0)
        return error_set(err, ERROR_INTERNAL, "cannot start a thread: %s", strerror(status));
    pthread_detach(watcher);
    return true;
}

char *channel_read_line(void)
{
    char *line = NULL;
    size_t capacity = 0;
    while (getline(&line, &capacity, requests) < 0) {
        if (feof(requests) || errno != EINTR) {
            free(line);
            return NULL;
        }
        clearerr(requests);
    }
    return line;
}

void channel_write(const char *line)
{
    fflush(stdout);
    fprintf(replies, "%s\n", line);
    fflush(replies);
}
