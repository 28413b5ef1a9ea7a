#include "fuzz/fuzz.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) // NOLINT: libFuzzer's name
{
    char *bytes = alloc_zeroed(size + 1, 1);
    memcpy(bytes, data, size);
    fuzz_one(bytes, size);
    free(bytes);
    return 0;
}

void fuzz_require(bool holds, const char *claim)
{
    if (holds)
        return;
    fprintf(stderr, "fuzz: %s\n", claim);
    abort();
}

bool fuzz_accepted(bool ok, const kb_error *err)
{
    fuzz_require(ok || (err->kind != ERROR_NONE && err->message[0]), "a refusal gives no cause");
    fuzz_require(ok || err->kind != ERROR_INTERNAL, err->message);
    return ok;
}

void fuzz_check_utf8(const char *text)
{
    fuzz_require(text_valid_utf8_length(text, strlen(text)) == strlen(text), "this is not UTF-8");
}

void fuzz_check_json(const cJSON *value)
{
    char *text = json_print(value);
    fuzz_check_utf8(text);
    cJSON *again = json_parse(text);
    fuzz_require(again != NULL, "what was printed cannot be read back");
    cJSON_Delete(again);
    free(text);
}

char *fuzz_next_field(char **query, char **value)
{
    *value = strsep(query, "&");
    return strsep(value, "=");
}

char *fuzz_build_path(const char *name)
{
    char *program = alloc_checked(realpath("/proc/self/exe", NULL));
    char *path = text_format("%.*s/../%s", (int)(strrchr(program, '/') - program), program, name);
    free(program);
    return path;
}
