#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#include <cmocka.h>

#include "base/alloc.h"
#include "util/commit_link.h"

static void each_spelling_of_a_remote_leads_to_the_same_page(void **state)
{
    (void)state;
    static const char *const spellings[] = {
        "https://git.example/org/lib", "https://me@git.example/org/lib.git/",
        "git@git.example:org/lib.git", "ssh://git@git.example:2222/org/lib.git"};
    for (size_t i = 0; i < COUNT_OF(spellings); i++) {
        char *prefix = link_commit_prefix(spellings[i]);
        assert_string_equal(prefix, "https://git.example/org/lib/commit/");
        free(prefix);
    }
}

static void a_repository_on_this_machine_has_no_page(void **state)
{
    (void)state;
    assert_null(link_commit_prefix("/srv/git/a:b.git"));
    assert_null(link_commit_prefix("file:///srv/git/lib.git"));
    assert_null(link_commit_prefix(NULL));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_spelling_of_a_remote_leads_to_the_same_page),
        cmocka_unit_test(a_repository_on_this_machine_has_no_page),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
