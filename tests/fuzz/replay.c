/* Stands in for libFuzzer's main(): gives a target each of its kept inputs, or the files named.
 * The program replay_NAME is run from the top of the checkout, and reports in TAP. */
#include <errno.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "fuzz/fuzz.h"

enum { MAX_INPUT_BYTES = 1 << 20 };

static void replay(char *const *paths)
{
    static uint8_t bytes[MAX_INPUT_BYTES];
    for (size_t i = 0; paths[i]; i++) {
        FILE *file = fopen(paths[i], "rb");
        fuzz_require(file != NULL, "an input cannot be read");
        const size_t size = fread(bytes, 1, sizeof bytes, file);
        fclose(file);
        printf("# %s\n", paths[i]);
        fflush(stdout);
        LLVMFuzzerTestOneInput(bytes, size);
        printf("\nok %zu - %s\n", i + 1, paths[i]);
    }
}

int main(int argc, char **argv)
{
    if (argc > 1) {
        replay(argv + 1);
        return EXIT_SUCCESS;
    }
    char *pattern =
        text_format("tests/fuzz/inputs/%s/*", strchr(program_invocation_short_name, '_') + 1);
    glob_t kept;
    fuzz_require(glob(pattern, 0, NULL, &kept) == 0, "there are no inputs");
    replay(kept.gl_pathv);
    globfree(&kept);
    free(pattern);
    return EXIT_SUCCESS;
}
