#include "exec/runner/runner.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "exec/runner/python_env.h"
#include "util/child.h"
#include "util/mask.h"
#include "util/paths.h"
#include "util/strv.h"

enum {
    MAX_REPLY_BYTES = 16 << 20,
    MAX_LOG_LINE_BYTES = 4096,
    TAIL_LINES = 6,
    PIPE_BYTES = 65536,
    EXIT_GRACE_MS = 2000,
    FALLBACK_POLL_MS = 100,
    STATUS_NOT_FOUND = 127, /* as shells, env and container runtimes report it */
};

struct runner {
    child_process child;
    remote *remote;
    child_watch watch;
    bool python, profiled, greeted;
    text_buffer replies, log_line;
    char *request;              /* of runner_send() */
    const char *unsent;         /* its end, which the pipe had no room for */
    char tail[TAIL_LINES][140]; /* a ring of what it printed since its last reply */
    size_t tail_count;
};

static void end_log_line(runner *r, bool goes_on)
{
    if (r->log_line.length == 0)
        return;
    char *line = mask_take_line(&r->log_line, goes_on);
    text_copy(r->tail[r->tail_count++ % TAIL_LINES], sizeof r->tail[0], line);
    if (r->watch.log)
        r->watch.log(r->watch.log_context, line);
    free(line);
}

static void take_log(runner *r, const char *bytes, size_t length)
{
    for (size_t i = 0; i < length; i++) {
        const bool ends_line = bytes[i] == '\n' || bytes[i] == '\r';
        if (ends_line || (r->log_line.length >= MAX_LOG_LINE_BYTES && (bytes[i] & 0xC0) != 0x80) ||
            r->log_line.length >= MAX_LOG_LINE_BYTES + 3)
            end_log_line(r, !ends_line);
        if (!ends_line)
            text_append(&r->log_line, &bytes[i], 1);
    }
}

/* Reads at most one pipe buffer, so that a flood of output cannot make us miss the deadline. */
static size_t read_pipe(int *fd, char bytes[PIPE_BYTES])
{
    if (*fd < 0)
        return 0;
    const ssize_t count = read(*fd, bytes, PIPE_BYTES);
    if (count == 0 || (count < 0 && errno != EAGAIN && errno != EINTR)) {
        close(*fd);
        *fd = -1;
    }
    return count > 0 ? (size_t)count : 0;
}

/* stdout is read before stderr, so that all output that preceded a reply is logged before it. */
static size_t read_pipes(runner *r)
{
    char bytes[PIPE_BYTES];
    const size_t count = read_pipe(&r->child.output, bytes);
    if (count > 0)
        text_append(&r->replies, bytes, count);
    take_log(r, bytes, read_pipe(&r->child.error, bytes));
    return count;
}

bool runner_needs_python(const runner_code *code)
{
    for (const char *const *path = code ? code->plugins : NULL; path && *path; path++) {
        if (text_ends_with(*path, ".py"))
            return true;
    }
    return false;
}

const char *runner_python(const runner_code *code)
{
    const char *named = code && code->python ? code->python : getenv("KBENCHD_PYTHON");
    return named && *named ? named : "python3";
}

bool runner_hosts_python(const runner *r)
{
    return r->python;
}

runner *runner_start(const runner_options *options, kb_error *err)
{
    static const runner_code built_in;
    const runner_code *code = options->code ? options->code : &built_in;
    runner *r = alloc_zeroed(1, sizeof *r);
    *r = (runner){.remote = options->remote,
                  .python = options->python || runner_needs_python(code),
                  .profiled = options->profiled,
                  .watch = options->watch};

    char *ours = paths_lib(r->python ? "python/kbench_runner.py" : "kbench-runner"),
         *path = remote_lib_path(options->remote, ours);
    strv argv = {0}, env = {0}, wrapped = {0};
    strv_add_all(&argv, options->launcher);
    strv_add_all(&argv, code->launcher);
    python_env_add_home(code, options->remote, &argv);
    strv_add_all(&argv, r->python ? STRV(runner_python(code), "-u", path) : STRV(path));
    strv_add_all(&env, code->env);
    strv_add_all(&env, options->env);
    if (r->python)
        python_env_add(code, options->remote, &env);
    child_options how = {.argv = argv.items,
                         .env = env.items,
                         .directory = code->directory,
                         .user = code->user,
                         .confinement = code->confinement};
    if (!remote_wrap(options->remote, &how, &wrapped, err) || !child_start(&r->child, &how, err)) {
        free(r);
        r = NULL;
    }
    free(path);
    free(ours);
    strv_free(&wrapped);
    strv_free(&argv);
    strv_free(&env);
    return r;
}

static int end_process(runner *r, int grace_ms)
{
    child_close_input(&r->child);
    const int status = child_stop(&r->child, grace_ms);
    read_pipes(r);
    end_log_line(r, false);
    return status;
}

void runner_hang_up(runner *r)
{
    if (r)
        child_close_input(&r->child);
}

void runner_stop(runner *r)
{
    if (!r)
        return;
    end_process(r, EXIT_GRACE_MS);
    child_close(&r->child);
    free(r->request);
    free(r->replies.data);
    free(r->log_line.data);
    free(r);
}

bool runner_is_ready(runner *r)
{
    read_pipes(r);
    return r->replies.length == 0 && r->child.output >= 0 && !child_has_ended(&r->child);
}

/* Takes `what`, which completes "the runner ...". */
static void explain(const runner *r, char *what, kb_error *err)
{
    text_buffer tail = {0};
    for (size_t i = r->tail_count > TAIL_LINES ? r->tail_count - TAIL_LINES : 0; i < r->tail_count;
         i++)
        text_appendf(&tail, "\n%s", r->tail[i % TAIL_LINES]);
    error_set(err, ERROR_UNAVAILABLE, "the runner %s%s%s", what,
              tail.data ? "; its last output:" : "", tail.data ? tail.data : "");
    free(tail.data);
    free(what);
}

static runner_status died(runner *r, kb_error *err)
{
    const int status = end_process(r, EXIT_GRACE_MS);
    explain(r, child_describe_status(status), err);
    const int exit_status = WIFEXITED(status) ? WEXITSTATUS(status) : -1;
    remote_note_exit(r->remote, exit_status);
    return !r->greeted && exit_status == STATUS_NOT_FOUND ? RUNNER_ABSENT : RUNNER_CRASHED;
}

static runner_status broke_protocol(runner *r, const char *how, kb_error *err)
{
    char *start = text_clean_utf8(r->replies.data, r->replies.length < 60 ? r->replies.length : 60);
    start[strcspn(start, "\n")] = '\0';
    end_process(r, 0);
    explain(r, text_format("broke the protocol with %s: \"%s\"", how, start), err);
    free(start);
    return RUNNER_CRASHED;
}

static void drop_bytes(text_buffer *buffer, size_t count)
{
    buffer->length -= count;
    memmove(buffer->data, buffer->data + count, buffer->length);
    buffer->data[buffer->length] = '\0';
}

/* The length of the first whole line with its end, or 0. Before the first reply, what a launcher
 * prints, such as a login banner, goes to the log. */
static size_t next_line_length(runner *r)
{
    for (;;) {
        const char *end =
            r->replies.length ? memchr(r->replies.data, '\n', r->replies.length) : NULL;
        const size_t length = end ? (size_t)(end - r->replies.data) + 1 : 0;
        if (length == 0 || (r->greeted && !r->profiled) || r->replies.data[0] == '{')
            return length;
        take_log(r, r->replies.data, length);
        drop_bytes(&r->replies, length);
    }
}

static runner_status take_reply(runner *r, size_t length, cJSON **reply, kb_error *err)
{
    /* Two lines for one request would shift every later result onto the wrong case. */
    const bool is_one_text_line =
        r->profiled || (length == r->replies.length && strlen(r->replies.data) == length);
    char *clean = text_clean_utf8(r->replies.data, length);
    cJSON *parsed = is_one_text_line ? json_parse(clean) : NULL;
    free(clean);
    if (!cJSON_IsObject(parsed)) {
        cJSON_Delete(parsed);
        return broke_protocol(r, "something other than one reply", err);
    }
    drop_bytes(&r->replies, length);
    end_log_line(r, false);
    r->tail_count = 0;
    r->greeted = true;
    mask_messages(parsed);
    const char *refusal = json_string(parsed, "error");
    if (!refusal) {
        *reply = parsed;
        return RUNNER_REPLIED;
    }
    error_set(err, ERROR_UNAVAILABLE, "%s", refusal);
    cJSON_Delete(parsed);
    return RUNNER_REFUSED;
}

/* Waits for any of its pipes, and sends what it can of `*unsent`. Returns false if interrupted. */
static bool wait_and_send(runner *r, const char **unsent, int64_t left_ms)
{
    struct pollfd fds[] = {
        {.fd = r->watch.interrupt_fd, .events = POLLIN},
        {.fd = **unsent ? r->child.input : -1, .events = POLLOUT},
        {.fd = r->child.output, .events = POLLIN},
        {.fd = r->child.error, .events = POLLIN},
        {.fd = r->child.exit_fd, .events = POLLIN},
    };
    const int64_t max_ms = r->child.exit_fd >= 0 ? INT32_MAX : FALLBACK_POLL_MS;
    poll(fds, COUNT_OF(fds), (int)(left_ms < max_ms ? left_ms : max_ms));
    if (fds[1].revents) {
        const ssize_t count = write(r->child.input, *unsent, strlen(*unsent));
        if (count > 0)
            *unsent += count;
        else if (errno != EAGAIN && errno != EINTR)
            child_close_input(&r->child);
    }
    return !fds[0].revents;
}

static runner_status exchange(runner *r, const char *unsent, double timeout_s, cJSON **reply,
                              kb_error *err)
{
    const int64_t deadline_ns = clock_monotonic_ns() + (int64_t)(timeout_s * 1e9);
    for (;;) {
        /* Checked before reading, so that a reply sent just before the exit still counts. */
        const bool ended = child_has_ended(&r->child);
        const size_t received = read_pipes(r), length = next_line_length(r);
        if (length > 0 && *unsent && r->greeted)
            return broke_protocol(r, "a reply to no request", err);
        if (length > 0)
            return take_reply(r, length, reply, err);
        if (r->replies.length > MAX_REPLY_BYTES)
            return broke_protocol(r, "an unterminated reply", err);
        if ((ended && received == 0) || r->child.output < 0)
            return died(r, err);
        const int64_t left_ns = deadline_ns - clock_monotonic_ns();
        if (left_ns <= 0) {
            end_process(r, 0);
            explain(r, text_format("was stopped after %g s without an answer", timeout_s), err);
            return RUNNER_TIMED_OUT;
        }
        if (!wait_and_send(r, &unsent, left_ns / 1000000 + 1)) {
            end_process(r, 0);
            error_set(err, ERROR_UNAVAILABLE, "the run was cancelled");
            return RUNNER_INTERRUPTED;
        }
    }
}

static char *line_of(const cJSON *request)
{
    char *text = json_print(request), *line = text_format("%s\n", text);
    free(text);
    return line;
}

runner_status runner_call(runner *r, const cJSON *request, double timeout_s, cJSON **reply,
                          kb_error *err)
{
    *reply = NULL;
    char *line = line_of(request);
    const runner_status status = exchange(r, line, timeout_s, reply, err);
    free(line);
    return status;
}

void runner_send(runner *r, const cJSON *request)
{
    free(r->request);
    r->unsent = r->request = line_of(request);
    wait_and_send(r, &r->unsent, EXIT_GRACE_MS);
}

runner_status runner_receive(runner *r, double timeout_s, cJSON **reply, kb_error *err)
{
    *reply = NULL;
    return exchange(r, r->unsent, timeout_s, reply, err);
}

void runner_await_end(runner *r, double timeout_s)
{
    const int64_t deadline_ns = clock_monotonic_ns() + (int64_t)(timeout_s * 1e9);
    const char *nothing = "";
    child_close_input(&r->child);
    while (clock_monotonic_ns() < deadline_ns && wait_and_send(r, &nothing, FALLBACK_POLL_MS)) {
        const bool ended = child_has_ended(&r->child);
        const size_t received = read_pipes(r);
        take_log(r, r->replies.data, r->replies.length);
        r->replies.length = 0;
        if (ended && received == 0)
            return;
    }
}
