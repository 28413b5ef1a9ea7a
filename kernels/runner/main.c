#include <stdio.h>

#include "runner/runner.h"

int main(int argc, char **argv)
{
    if (argc > 1) {
        fprintf(stderr, "%s takes no arguments: kbenchd starts it. Try `kbenchd run --help`.\n",
                argv[0]);
        return 2;
    }
    return kb_runner_serve(kb_runner_answer);
}
