/* Up to three requests to a new runner, parted by form feeds. Where there are fewer, an ordinary
 * `hello` and `open` come first. A case that it takes is launched and checked, which tries each
 * operator's plan and math on odd params. The loader is a stand-in, so no input can load a library.
 */
#include <dlfcn.h>
#include <glob.h>
#include <stdlib.h>
#include <string.h>

#include "base/machine.h"
#include "base/version.h"
#include "fuzz/fuzz.h"
#include "runner/registry.h"
#include "runner/runner.h"

/* The free memory has room for a few tensors with guards. The ordinary `open` asks for no guards.
 */
enum { MAX_REQUESTS = 3, FREE_BYTES = 512 << 10, MEMORY_LIMIT_BYTES = 96 << 10 };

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

/* The linker sends calls of NAME to __wrap_NAME: see FUZZ_WRAPPED_runner in build.mk. */
// NOLINTBEGIN(*-reserved-identifier,*-identifier-naming,cert-dcl*)
__typeof__(registry_load_built_in) __wrap_registry_load_built_in;
__typeof__(dlopen) __wrap_dlopen, __real_dlopen;
__typeof__(dlerror) __wrap_dlerror, __real_dlerror;
__typeof__(machine_free_bytes) __wrap_machine_free_bytes;

static bool has_built_in;
static void *last_built_in;
static char *load_failure;

/* The runner looks for operators beside itself, where this program has none. */
bool __wrap_registry_load_built_in(kb_error *err)
{
    (void)err;
    if (has_built_in)
        return true;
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
    has_built_in = true;
    return true;
}

/* Of an input's paths, one gives a plug-in that is loaded already and one gives no plug-in. */
void *__wrap_dlopen(const char *path, int flags)
{
    if (!has_built_in)
        return last_built_in = __real_dlopen(path, flags);
    if (text_ends_with(path, "/again.so"))
        return last_built_in;
    if (text_ends_with(path, "/empty.so"))
        return __real_dlopen(NULL, flags);
    free(load_failure);
    load_failure = text_dup(path); /* So the input also chooses the loader's words. */
    return NULL;
}

char *__wrap_dlerror(void)
{
    return has_built_in ? load_failure : __real_dlerror();
}

/* Cases stay small, whatever limit an input opens the host with. */
int64_t __wrap_machine_free_bytes(void)
{
    return FREE_BYTES;
}
// NOLINTEND(*-reserved-identifier,*-identifier-naming,cert-dcl*)

void fuzz_one(char *bytes, size_t size)
{
    (void)size;
    const char *requests[MAX_REQUESTS];
    size_t count = 0;
    while (bytes && count < MAX_REQUESTS)
        requests[count++] = strsep(&bytes, "\f");

    runner_start_over();
    if (count < 3)
        expect(text_format("{\"request\": \"hello\", \"protocol\": %d}", RUNNER_PROTOCOL));
    if (count < 2)
        expect(text_format("{\"request\": \"open\", \"kind\": \"host\", \"use\": \"sanitizing\", "
                           "\"memory_limit_bytes\": %d}",
                           MEMORY_LIMIT_BYTES));
    for (size_t i = 0; i < count; i++) {
        cJSON *reply = ask(requests[i]);
        if (json_bool(reply, "ready", false))
            expect(text_dup("{\"request\": \"check\"}"));
        cJSON_Delete(reply);
    }
}
