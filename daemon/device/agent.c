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

static agent_report read_report(cJSON *json)
{
    const cJSON *devices = json_get(json, "devices"), *item;
    agent_report report = {
        .version = json_string(json, "version"),
        .commit = json_string(json, "commit"),
        .node = json_string(json, "node"),
        .slurm_job = json_string(json, "slurm_job"),
        .lib = json_string(json, "lib"),
        .share = json_string(json, "share"),
        .directory = json_string(json, "directory"),
        .path = json_string(json, "path"),
        .no_gpu = json_string(json, "no_gpu"),
        .devices = alloc_zeroed((size_t)cJSON_GetArraySize(devices) + 1, sizeof(agent_device)),
        .json = json,
    };
    cJSON_ArrayForEach (item, devices) {
        report.devices[report.device_count++] = (agent_device){
            .kind = json_string(item, "kind"),
            .uuid = json_string(item, "uuid"),
            .model = json_string(item, "model"),
            .total_bytes = json_integer(item, "total_bytes", 0),
            .processes = json_integer(item, "processes", 0),
        };
    }
    return report;
}

static void free_report(agent_report *report)
{
    free(report->devices);
    cJSON_Delete(report->json);
}

/* Skips lines that are no report, such as a login banner. */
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
            free_report(&far->report);
            far->report = read_report(report);
            far->errors.length = 0;
            return true;
        }
    }
    return false;
}

static bool fail(const agent *far, const char *what, kb_error *err)
{
    const text_buffer *said = &far->errors;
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
        const bool complained = read_some(&far->child.error, &far->errors);
        const bool spoke = read_some(&far->child.output, &far->output);
        if (take_report(far))
            return true;
        if (ended && !complained && !spoke)
            return fail(far,
                        far->report.json ? "the connection ended" : "kbenchd did not start there",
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

static bool require(const char *value, const char *name, kb_error *err)
{
    return value ||
           error_set(err, ERROR_UNAVAILABLE, "the remote kbenchd did not report its %s", name);
}

bool agent_start(agent *far, const child_options *how, double timeout_s, const child_watch *watch,
                 kb_error *err)
{
    far->started = child_start(&far->child, how, err);
    if (!far->started || !await_report(far, timeout_s, watch, err))
        return false;
    const agent_report *report = &far->report;
    /* The commits must match, because results of the built-in operators are filed under ours. */
    if (!text_equal(report->version, KBENCHD_VERSION) ||
        !text_equal(report->commit, this_build.commit))
        return error_set(
            err, ERROR_UNAVAILABLE, "kbenchd is version %s (%s) there, but %s (%s) here",
            report->version ? report->version : "unknown",
            report->commit ? report->commit : "unknown", KBENCHD_VERSION, this_build.commit);
    return require(report->node, "node", err) && require(report->lib, "lib", err) &&
           require(report->share, "share", err) && require(report->directory, "directory", err);
}

bool agent_ask(agent *far, const child_watch *watch, kb_error *err)
{
    /* If the write fails, await_report() reports the cause. */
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
        child_stop(&far->child, far->report.json ? EXIT_GRACE_MS : 0);
        child_close(&far->child);
    }
    free_report(&far->report);
    free(far->output.data);
    free(far->errors.data);
    *far = (agent){0};
}
