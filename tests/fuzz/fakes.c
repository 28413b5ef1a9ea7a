/* The linker sends calls of NAME to __wrap_NAME: see FUZZ_WRAPPED in build.mk. */
#include "fuzz/fakes.h"

#include <curl/curl.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/version.h"
#include "exec/runner/protocol.h"
#include "fuzz/fuzz.h"
#include "util/build_info.h"

// NOLINTBEGIN(*-reserved-identifier,*-identifier-naming,cert-dcl*)
__typeof__(child_start) __wrap_child_start, __real_child_start;
__typeof__(child_has_ended) __wrap_child_has_ended, __real_child_has_ended;
__typeof__(child_stop) __wrap_child_stop, __real_child_stop;
__typeof__(child_close) __wrap_child_close, __real_child_close;
__typeof__(curl_easy_setopt) __wrap_curl_easy_setopt;
__typeof__(curl_easy_getinfo) __wrap_curl_easy_getinfo;
__typeof__(curl_easy_perform) __wrap_curl_easy_perform;
__typeof__(usleep) __wrap_usleep;

/* A child that is watched this often without a request speaks unasked, as an agent does. */
enum { PATIENCE = 4, MAX_CHILDREN = 8 };
/* Far above any that the kernel gives out, so a signal for a stand-in could reach no process. */
enum { FIRST_PID = 1 << 30 };

static const char *script_at, *script_end;
static bool is_real;

static struct {
    int input, output, error, idle, status;
    bool taken, ended;
} children[MAX_CHILDREN];

static struct {
    curl_write_callback on_body, on_header;
    void *body_context, *header_context;
    long status;
} exchange;

void fakes_play(const char *script, size_t size)
{
    signal(SIGPIPE, SIG_IGN);
    script_at = script;
    script_end = script ? script + size : NULL;
}

catalog *fakes_describe_built_in(void)
{
    kb_error err = {0};
    is_real = true;
    catalog *cat = runner_describe(&err);
    is_real = false;
    fuzz_require(cat != NULL, err.message);
    return cat;
}

static bool skip_word(const char *word)
{
    const size_t length = strlen(word);
    const bool found = (size_t)(script_end - script_at) >= length && *script_at == *word &&
                       memcmp(script_at, word, length) == 0;
    script_at += found ? length : 0;
    return found;
}

/* Its `data` is NULL where the script has ended. */
static text_buffer next_piece(void)
{
    text_buffer piece = {0};
    if (script_at != script_end)
        text_append(&piece, "", 0);
    while (script_at != script_end && !skip_word("\f")) {
        if (skip_word("$VERSION"))
            text_appendf(&piece, "%s", KBENCHD_VERSION);
        else if (skip_word("$COMMIT"))
            text_appendf(&piece, "%s", this_build.commit);
        else
            text_append(&piece, script_at++, 1);
    }
    return piece;
}

static void open_pipe(int *reader, int *writer)
{
    int ends[2];
    fuzz_require(pipe2(ends, O_NONBLOCK) == 0, "descriptors have leaked");
    *reader = ends[0];
    *writer = ends[1];
}

bool __wrap_child_start(child_process *child, const child_options *options, kb_error *err)
{
    if (is_real)
        return __real_child_start(child, options, err);
    int slot = 0;
    while (children[slot].taken)
        fuzz_require(++slot < MAX_CHILDREN, "children have leaked");
    memset(&children[slot], 0, sizeof children[slot]);
    children[slot].taken = true;
    /* /dev/null always polls readable, so nobody ever waits. */
    *child = (child_process){
        .pid = FIRST_PID + slot, .exit_fd = open("/dev/null", O_RDONLY), .supervisor_fd = -1};
    open_pipe(&children[slot].input, &child->input);
    open_pipe(&child->output, &children[slot].output);
    open_pipe(&child->error, &children[slot].error);
    return true;
}

bool __wrap_child_has_ended(const child_process *child)
{
    if (is_real || child->pid == 0)
        return __real_child_has_ended(child);
    __typeof__(children[0]) *self = &children[child->pid - FIRST_PID];
    static char request[1 << 16];
    const ssize_t count = read(self->input, request, sizeof request);
    if (self->ended || (count < 0 && ++self->idle < PATIENCE))
        return self->ended;
    text_buffer piece = next_piece();
    const bool fails = piece.data && piece.data[0] == '!';
    if (piece.data)
        (void)!write(fails ? self->error : self->output, piece.data, piece.length);
    self->idle = 0;
    self->status = fails ? W_EXITCODE(1, 0) : 0;
    self->ended = fails || !piece.data || count == 0;
    free(piece.data);
    return self->ended;
}

int __wrap_child_stop(child_process *child, int grace_ms)
{
    if (is_real || child->pid == 0)
        return is_real ? __real_child_stop(child, grace_ms) : 0;
    __typeof__(children[0]) *self = &children[child->pid - FIRST_PID];
    close(self->input);
    close(self->output);
    close(self->error);
    self->taken = false;
    child->pid = 0;
    return self->status;
}

/* Calls within child.c are not sent here, so the real function would not stop a stand-in. */
void __wrap_child_close(child_process *child)
{
    if (!is_real)
        __wrap_child_stop(child, 0);
    __real_child_close(child);
}

CURLcode __wrap_curl_easy_setopt(CURL *curl, CURLoption option, ...)
{
    (void)curl;
    va_list args;
    va_start(args, option);
    if (option == CURLOPT_WRITEFUNCTION)
        exchange.on_body = va_arg(args, curl_write_callback);
    else if (option == CURLOPT_HEADERFUNCTION)
        exchange.on_header = va_arg(args, curl_write_callback);
    else if (option == CURLOPT_WRITEDATA)
        exchange.body_context = va_arg(args, void *);
    else if (option == CURLOPT_HEADERDATA)
        exchange.header_context = va_arg(args, void *);
    va_end(args);
    return CURLE_OK;
}

CURLcode __wrap_curl_easy_perform(CURL *curl)
{
    (void)curl;
    const text_buffer piece = next_piece();
    if (!piece.data)
        return CURLE_WRITE_ERROR; /* A client would try again after most others. */
    exchange.status = (long)(strtoul(piece.data, NULL, 10) % 1000);
    char *at = piece.data, *end = at + piece.length;
    for (char *line_end; (line_end = memchr(at, '\n', (size_t)(end - at))) != NULL;) {
        const size_t length = (size_t)(line_end + 1 - at);
        exchange.on_header(at, 1, length, exchange.header_context);
        at += length;
        if (length == 1)
            break;
    }
    exchange.on_body(at, 1, (size_t)(end - at), exchange.body_context);
    free(piece.data);
    return CURLE_OK;
}

CURLcode __wrap_curl_easy_getinfo(CURL *curl, CURLINFO info, ...)
{
    (void)curl;
    fuzz_require(info == CURLINFO_RESPONSE_CODE, "only the status is known");
    va_list args;
    va_start(args, info);
    *va_arg(args, long *) = exchange.status;
    va_end(args);
    return CURLE_OK;
}

int __wrap_usleep(useconds_t pause_us)
{
    (void)pause_us;
    return 0;
}
// NOLINTEND(*-reserved-identifier,*-identifier-naming,cert-dcl*)
