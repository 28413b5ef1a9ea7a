#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <stdlib.h>
#include <string.h>

#include "util/git_fetch.h"
#include "util/strv.h"

static kb_error err;

static void a_fetch_from_a_server_that_says_nothing_fails_as_stalled(void **state)
{
    (void)state;
    setenv("GIT_SSH_COMMAND", "sleep 100; :", true);
    const git_repo repo = {.folder = "/nonexistent/copy",
                           .url = "ssh://stand-in/lib",
                           .watch.interrupt_fd = -1,
                           .stall_s = 1};
    assert_false(git_fetch(&repo, &err));
    assert_non_null(strstr(err.message, "made no progress for 1 s"));
}

static void a_slow_command_that_keeps_printing_has_not_stalled(void **state)
{
    (void)state;
    const child_options options = {
        .argv = STRV("sh", "-c", "for i in $(seq 30); do echo $i >&2; sleep 0.1; done"),
        .max_silence_s = 2};
    const child_watch watch = {.interrupt_fd = -1};
    assert_int_equal(child_run("sh", &options, 100, &watch, NULL, &err).outcome, CHILD_SUCCEEDED);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_fetch_from_a_server_that_says_nothing_fails_as_stalled),
        cmocka_unit_test(a_slow_command_that_keeps_printing_has_not_stalled),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
