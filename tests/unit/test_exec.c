/* The executor with a project's code, in real runners on the host. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "exec/executor.h"
#include "support/folder.h"
#include "util/strv.h"

/* It counts, in the cache, the processes that have loaded it. */
static const char plugin[] =
    "import kbench, os, tempfile\n"
    "cache = os.environ['TRITON_CACHE_DIR']\n"
    "tempfile.mkstemp(dir=cache)\n"
    "kbench.operator('idle', params={'ns': 1}, tensors={})(lambda: None)\n"
    "@kbench.impl('idle', 'mine')\n"
    "def mine(case):\n"
    "    case.config.update(loads=len(os.listdir(cache)), word=os.environ['WORD'])\n";

static const device_info host = {.id = "host", .kind = "host", .model = "a CPU"};

static cJSON *case_of(const char *operator_name, const char *impl)
{
    cJSON *made =
        json_parse("{\"params\": {\"ns\": 1000}, \"settings\": {\"sample_time_s\": 0.001}}");
    json_set_string(made, "operator", operator_name);
    json_set_string(made, "impl", impl);
    return made;
}

static int64_t loads_in_a_fresh_runner(executor *ex)
{
    kb_error err;
    cJSON *definition = case_of("idle", "mine"), *result = NULL;
    const bench_case wanted = case_read(definition);
    assert_int_equal(executor_run(ex, &wanted, &result, &err), EXECUTOR_DONE);
    executor_release(ex);
    assert_non_null(json_get(result, "config"));
    assert_string_equal(json_string(json_get(result, "config"), "word"), "given");
    const int64_t loads = json_integer(json_get(result, "config"), "loads", 0);
    cJSON_Delete(result);
    cJSON_Delete(definition);
    return loads;
}

static void every_runner_gets_the_codes_cache_and_environment(void **state)
{
    (void)state;
    char folder[] = "/tmp/kbenchd-test-XXXXXX";
    assert_non_null(mkdtemp(folder));
    char *path = text_format("%s/mine.py", folder), *cache = text_format("%s/cache", folder);
    FILE *file = fopen(path, "we");
    assert_non_null(file);
    fputs(plugin, file);
    fclose(file);

    runner_code code = {.plugins = STRV("mine.py"),
                        .env = STRV("WORD=given"),
                        .directory = folder,
                        .cache_directory = cache};
    executor *ex = executor_new(&host, NULL, NULL);
    executor_set_code(ex, &code);
    assert_int_equal(loads_in_a_fresh_runner(ex), 1);
    assert_int_equal(loads_in_a_fresh_runner(ex), 2);

    executor_free(ex);
    remove_folder(folder);
    free(path);
    free(cache);
}

static void keep_line(void *context, const char *line)
{
    text_appendf(context, "%s\n", line);
}

/* Like Nsight Compute, it writes between the replies and after the runner has ended. */
static const char profiler[] =
    "\"$@\" | while read -r line; do echo ==PROF==; printf '%s\\n' \"$line\"; done; echo report";

static void a_profiler_may_share_the_runners_output_and_report_at_the_end(void **state)
{
    (void)state;
    kb_error err;
    text_buffer log = {0};
    const runner_code code = {.launcher = STRV("sh", "-c", profiler, "sh")};
    executor *ex = executor_new(&host, keep_line, &log);
    executor_set_code(ex, &code);
    cJSON *known = case_of("spin", "simple"), *unknown = case_of("spin", "other");
    const bench_case known_case = case_read(known), unknown_case = case_read(unknown);

    assert_true(executor_profile(ex, &known_case, &err));
    assert_string_equal(log.data, "==PROF==\n==PROF==\n==PROF==\n==PROF==\nreport\n");
    assert_false(executor_profile(ex, &unknown_case, &err));
    assert_non_null(strstr(err.message, "no impl \"other\""));

    executor_free(ex);
    cJSON_Delete(known);
    cJSON_Delete(unknown);
    free(log.data);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_runner_gets_the_codes_cache_and_environment),
        cmocka_unit_test(a_profiler_may_share_the_runners_output_and_report_at_the_end),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
