#include "device/agent.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/version.h"
#include "util/build_info.h"

enum { ANSWER_TIMEOUT_S = 30, EXIT_GRACE_MS = 5000, POLL_MS = 200 };
enum { MAX_OUTPUT_BYTES = 1 << 20, QUOTE_BYTES = 600 };

static bool read_some(int *fd, text_buffer *into)
{
    char bytes[16384];
    const ssize_t count = *fd < 0 ? -1 : read(*fd, bytes, sizeof bytes);
    if (*fd >= 0 && (count == 0 || (count < 0 && errno != EAGAIN && errno != EINTR))) {
        close(*fd);
        *fd = -1;
    }
    if (count > 0 && into->length > MAX_OUTPUT_BYTES)
        into->length = 0;
    if (count > 0)
        text_append(into, bytes, (size_t)count);
    return count > 0;
}

/* Other lines are a login's banner. */
static bool take_report(agent *far)
{
    text_buffer *output = &far->output;
    for (char *end; output->length && (end = memchr(output->data, '\n', output->length));) {
        *end = '\0';
        const char *start = strstr(output->data, "{\"version\"");
        cJSON *report = start ? json_parse(start) : NULL;
        output->length -= (size_t)(end + 1 - output->data);
        memmove(output->data, end + 1, output->length + 1);
        if (report) {
            cJSON_Delete(far->report);
            far->report = report;
            far->complaints.length = 0;
            return true;
        }
    }
    return false;
}

static bool fail(const agent *far, const char *what, kb_error *err)
{
    const text_buffer *said = &far->complaints;
    size_t length = said->length;
    while (length > 0 && strchr("\r\n", said->data[length - 1]))
        length--;
    const size_t from = length > QUOTE_BYTES ? length - QUOTE_BYTES : 0;
    char *quote = length ? text_clean_utf8(said->data + from, length - from) : NULL;
    error_set(err, ERROR_UNAVAILABLE, "%s%s%s", what, quote ? ": " : "", quote ? quote : "");
    free(quote);
    return false;
}

static bool await_report(agent *far, double timeout_s, const child_watch *watch, kb_error *err)
{
    const int64_t deadline_ns = clock_monotonic_ns() + (int64_t)(timeout_s * 1e9);
    for (;;) {
        const bool ended = agent_has_ended(far);
        const bool complained = read_some(&far->child.error, &far->complaints);
        const bool spoke = read_some(&far->child.output, &far->output);
        if (take_report(far))
            return true;
        if (ended && !complained && !spoke)
            return fail(far, far->report ? "the connection ended" : "kbenchd did not start there",
                        err);
        if (timeout_s > 0 && clock_monotonic_ns() > deadline_ns)
            return fail(far, "there is no answer", err);
        struct pollfd fds[] = {
            {.fd = watch->interrupt_fd, .events = POLLIN},
            {.fd = far->child.output, .events = POLLIN},
            {.fd = far->child.error, .events = POLLIN},
            {.fd = far->child.exit_fd, .events = POLLIN},
        };
        poll(fds, COUNT_OF(fds), POLL_MS);
        if (fds[0].revents)
            return error_set(err, ERROR_UNAVAILABLE, "the run was cancelled");
    }
}

bool agent_start(agent *far, const child_options *how, double timeout_s, const child_watch *watch,
                 kb_error *err)
{
    far->started = child_start(&far->child, how, err);
    if (!far->started || !await_report(far, timeout_s, watch, err))
        return false;
    /* Results of the built-in operators are filed under our commit. */
    const char *version = json_string(far->report, "version"),
               *commit = json_string(far->report, "commit");
    return (text_equal(version, KBENCHD_VERSION) && text_equal(commit, this_build.commit)) ||
           error_set(err, ERROR_UNAVAILABLE, "kbenchd is version %s (%s) there, but %s (%s) here",
                     version ? version : "unknown", commit ? commit : "unknown", KBENCHD_VERSION,
                     this_build.commit);
}

bool agent_ask(agent *far, const child_watch *watch, kb_error *err)
{
    /* Where this fails, the wait finds out why. */
    (void)!write(far->child.input, "\n", 1);
    return await_report(far, ANSWER_TIMEOUT_S, watch, err);
}

bool agent_has_ended(const agent *far)
{
    return child_has_ended(&far->child);
}

void agent_stop(agent *far)
{
    if (far->started) {
        child_close_input(&far->child);
        child_stop(&far->child, far->report ? EXIT_GRACE_MS : 0);
        child_close(&far->child);
    }
    cJSON_Delete(far->report);
    free(far->output.data);
    free(far->complaints.data);
    *far = (agent){0};
}
