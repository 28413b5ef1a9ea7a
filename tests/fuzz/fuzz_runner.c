/* One request to a runner that has opened the host. A case that it takes is launched and checked,
 * which tries each operator's plan and math on odd params. A second `hello` is out of turn, so no
 * input can load a library. */
#include <glob.h>
#include <stdlib.h>

#include "base/version.h"
#include "fuzz/fuzz.h"
#include "runner/runner.h"

enum { MEMORY_LIMIT_BYTES = 96 << 10 };

static cJSON *ask(const char *request)
{
    const char *answer = kb_runner_answer(request);
    fuzz_check_utf8(answer);
    cJSON *reply = json_parse(answer);
    fuzz_require(cJSON_IsObject(reply), "a reply is no object");
    return reply;
}

/* Takes `request`. */
static void expect(char *request)
{
    cJSON *reply = ask(request);
    fuzz_require(!json_get(reply, "error"), json_string(reply, "error"));
    cJSON_Delete(reply);
    free(request);
}

/* The runner looks for operators beside itself, where this program has none. */
bool __wrap_registry_load_built_in(kb_error *err); // NOLINT
bool __wrap_registry_load_built_in(kb_error *err)  // NOLINT
{
    (void)err;
    char *pattern = fuzz_build_path("lib/kbenchd/operators/*.so");
    glob_t found;
    fuzz_require(glob(pattern, 0, NULL, &found) == 0, "the operators are not built");
    for (size_t i = 0; i < found.gl_pathc; i++) {
        /* These two crash and wait on purpose. */
        const char *path = found.gl_pathv[i];
        const bool wanted =
            !text_ends_with(path, "/faulty.so") && !text_ends_with(path, "/spin.so");
        const char *failure = wanted ? kb_runner_load(path) : NULL;
        fuzz_require(!failure, failure);
    }
    globfree(&found);
    free(pattern);
    return true;
}

void fuzz_one(char *bytes, size_t size)
{
    (void)size;
    static bool opened;
    if (!opened) {
        expect(text_format("{\"request\": \"hello\", \"protocol\": %d}", RUNNER_PROTOCOL));
        expect(text_format("{\"request\": \"open\", \"kind\": \"host\", \"use\": \"sanitizing\", "
                           "\"memory_limit_bytes\": %d}",
                           MEMORY_LIMIT_BYTES));
        opened = true;
    }
    cJSON *reply = ask(bytes);
    if (json_bool(reply, "ready", false))
        expect(text_dup("{\"request\": \"check\"}"));
    cJSON_Delete(reply);
}
