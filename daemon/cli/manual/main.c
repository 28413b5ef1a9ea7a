#include <stdio.h>
#include <stdlib.h>

#include "base/text.h"
#include "cli/manual/manual.h"
#include "http/routes/openapi.h"

static void print_openapi(void)
{
    cJSON *document = openapi_document(false);
    char *text = json_print(document);
    puts(text);
    free(text);
    cJSON_Delete(document);
}

int main(int argc, char **argv)
{
    const char *kind = argc > 1 ? argv[1] : "", *suites = argc > 2 ? argv[2] : "";
    if (text_equal(kind, "man")) {
        manual_print_commands();
    } else if (text_equal(kind, "bash")) {
        manual_print_bash(suites);
    } else if (text_equal(kind, "zsh")) {
        manual_print_zsh(suites);
    } else if (text_equal(kind, "fish")) {
        manual_print_fish(suites);
    } else if (text_equal(kind, "openapi")) {
        print_openapi();
    } else {
        fprintf(stderr, "Usage: %s man|bash|zsh|fish|openapi [SUITES]\n", argv[0]);
        return EXIT_UNUSABLE;
    }
    return fflush(stdout) == 0 && !ferror(stdout) ? EXIT_FINE : EXIT_UNUSABLE;
}
