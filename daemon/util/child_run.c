#include "util/child_run.h"

#include <errno.h>
#include <math.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "util/mask.h"

enum { TAIL_LINES = 5, QUOTE_BYTES = 140, MAX_LINE_BYTES = 4096, POLL_MS = 100 };

/* A longer turn of the watching loop means that the service was paused. The child was then paused
 * too, or may have been blocked on a full pipe, so that time does not count against its limits. */
#define MAX_TURN_S 0.5

typedef struct {
    child_process child;
    const child_watch *watch;
    text_buffer *output;
    text_buffer partial[2];             /* the unfinished line of stdout and of stderr */
    char tail[TAIL_LINES][QUOTE_BYTES]; /* a ring */
    char first_error[2 * QUOTE_BYTES];  /* a compiler's first complaint is the one that matters */
    size_t line_count, first_error_line;
    double silent_s;
} running;

void child_watch_note(const child_watch *watch, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    char *line = text_vformat(format, args);
    va_end(args);
    if (watch->log)
        watch->log(watch->log_context, line);
    free(line);
}

bool child_watch_interrupted(const child_watch *watch, int wait_ms)
{
    return poll(&(struct pollfd){.fd = watch->interrupt_fd, .events = POLLIN}, 1, wait_ms) > 0;
}

static void end_line(running *r, text_buffer *partial, bool goes_on)
{
    if (partial->length == 0)
        return;
    char *line = mask_take_line(partial, goes_on);
    if (!r->first_error[0] && (strcasestr(line, "error:") || strstr(line, "undefined reference"))) {
        text_copy(r->first_error, sizeof r->first_error, line);
        r->first_error_line = r->line_count;
    }
    text_copy(r->tail[r->line_count++ % TAIL_LINES], QUOTE_BYTES, line);
    child_watch_note(r->watch, "%s", line);
    free(line);
}

/* One read, so that a flood cannot keep us from the deadline. Says whether it gave anything. */
static bool read_stream(running *r, int *fd, text_buffer *partial, text_buffer *kept)
{
    char bytes[65536];
    const ssize_t count = *fd < 0 ? -1 : read(*fd, bytes, sizeof bytes);
    if (*fd >= 0 && (count == 0 || (count < 0 && errno != EAGAIN && errno != EINTR))) {
        close(*fd);
        *fd = -1;
    }
    if (kept && count > 0)
        text_append(kept, bytes, (size_t)count);
    for (ssize_t i = 0; !kept && i < count; i++) {
        const bool ends_line = bytes[i] == '\n' || bytes[i] == '\r';
        if (ends_line || partial->length >= MAX_LINE_BYTES)
            end_line(r, partial, !ends_line);
        if (!ends_line)
            text_append(partial, &bytes[i], 1);
    }
    return count > 0;
}

static bool read_streams(running *r)
{
    const bool from_output = read_stream(r, &r->child.output, &r->partial[0], r->output);
    return read_stream(r, &r->child.error, &r->partial[1], NULL) || from_output;
}

/* CHILD_SUCCEEDED here only means that it ended by itself. */
static child_outcome watch_until_end(running *r, double timeout_s, double max_silence_s)
{
    double elapsed_s = 0;
    int64_t last_turn_ns = clock_monotonic_ns();
    while (!child_has_ended(&r->child)) {
        if (elapsed_s > timeout_s || (max_silence_s > 0 && r->silent_s > max_silence_s))
            return CHILD_TIMED_OUT;
        struct pollfd fds[] = {
            {.fd = r->watch->interrupt_fd, .events = POLLIN},
            {.fd = r->child.output, .events = POLLIN},
            {.fd = r->child.error, .events = POLLIN},
            {.fd = r->child.exit_fd, .events = POLLIN},
        };
        poll(fds, COUNT_OF(fds), POLL_MS);
        const int64_t now_ns = clock_monotonic_ns();
        const double turn_s = fmin((double)(now_ns - last_turn_ns) / 1e9, MAX_TURN_S);
        last_turn_ns = now_ns;
        elapsed_s += turn_s;
        r->silent_s = read_streams(r) ? 0 : r->silent_s + turn_s;
        if (fds[0].revents)
            return CHILD_INTERRUPTED;
        if (r->output && r->output->length > CHILD_MAX_OUTPUT_BYTES)
            return CHILD_FAILED;
    }
    return CHILD_SUCCEEDED;
}

/* Takes `what`. */
static void explain(const running *r, const char *name, char *what, kb_error *err)
{
    const size_t first = r->line_count > TAIL_LINES ? r->line_count - TAIL_LINES : 0;
    text_buffer quote = {0};
    if (r->first_error[0] && r->first_error_line < first)
        text_appendf(&quote, "\n%s\n…", r->first_error);
    for (size_t i = first; i < r->line_count; i++) {
        const bool is_error = r->first_error[0] && i == r->first_error_line;
        text_appendf(&quote, "\n%s", is_error ? r->first_error : r->tail[i % TAIL_LINES]);
    }
    error_set(err, ERROR_UNAVAILABLE, "%s %s%s%s", name, what, quote.data ? ":" : "",
              quote.data ? quote.data : "");
    free(quote.data);
    free(what);
}

/* A shell whose command died of a signal exits with a status that names the signal. */
static bool has_crashed(int status)
{
    const int number = WEXITSTATUS(status) - CHILD_STATUS_SIGNALLED;
    return WIFSIGNALED(status) || number == SIGSEGV || number == SIGBUS || number == SIGILL ||
           number == SIGFPE || number == SIGABRT;
}

child_result child_run(const char *name, const child_options *options, double timeout_s,
                       const child_watch *watch, text_buffer *output, kb_error *err)
{
    /* A pipe holds 1 MiB at most, but a daemon that was spared may go on writing to it. */
    enum { LAST_READS = 16 };
    running r = {.watch = watch, .output = output};
    if (!child_start(&r.child, options, err))
        return CHILD_RESULT_NOT_STARTED;
    child_close_input(&r.child);
    child_outcome outcome = watch_until_end(&r, timeout_s, options->max_silence_s);
    const int status = child_stop(&r.child, 0);
    for (int i = 0; i < LAST_READS && read_streams(&r); i++)
        continue;
    for (size_t i = 0; i < COUNT_OF(r.partial); i++) {
        end_line(&r, &r.partial[i], false);
        free(r.partial[i].data);
    }
    child_close(&r.child);
    const int exit_status = outcome != CHILD_SUCCEEDED ? -1
                            : WIFSIGNALED(status)      ? CHILD_STATUS_SIGNALLED + WTERMSIG(status)
                                                       : WEXITSTATUS(status);
    if (outcome == CHILD_INTERRUPTED) {
        error_set(err, ERROR_UNAVAILABLE, "the run was cancelled");
    } else if (outcome == CHILD_TIMED_OUT && options->max_silence_s > 0 &&
               r.silent_s > options->max_silence_s) {
        explain(&r, name, text_format("made no progress for %g s", options->max_silence_s), err);
    } else if (outcome == CHILD_TIMED_OUT) {
        explain(&r, name, text_format("was stopped at its time limit of %g s", timeout_s), err);
    } else if (outcome == CHILD_FAILED) {
        explain(&r, name, text_format("printed over %d MiB", CHILD_MAX_OUTPUT_BYTES >> 20), err);
    } else if (status != 0) {
        explain(&r, name, child_describe_status(status), err);
        outcome = has_crashed(status) ? CHILD_CRASHED : CHILD_FAILED;
    }
    return (child_result){outcome, exit_status};
}
