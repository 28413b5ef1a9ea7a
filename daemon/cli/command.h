/* command.h: the command line. A command is one file, cli/commands/NAME.c, that defines
 * `const cli_command NAME_command`; the build lists them. Its table gives parsing and --help.
 * SIGPIPE is ignored before any command runs. */
#pragma once

#include <stddef.h>

#include "base/error.h"

typedef enum {
    EXIT_FINE = 0,
    EXIT_FAILED = 1,       /* a regression, a failed verdict or an errored case */
    EXIT_UNUSABLE = 2,     /* bad usage or input, or it could not run */
    EXIT_INCONCLUSIVE = 3, /* also: nothing was measured */
} exit_status;

typedef struct {
    const char *name;  /* without the dashes */
    const char *value; /* what --help calls its value; NULL for a flag */
    const char *help;
    const char *env; /* the variable that gives it where the command line does not; or NULL */
    bool repeats;    /* may be given more than once */
} cli_option;

typedef struct cli_args cli_args;

typedef struct {
    const char *name;
    const char *operands;      /* for the usage line, such as "FILE..."; or NULL */
    const char *summary;       /* one line */
    const char *details;       /* more for --help; or NULL */
    const cli_option *options; /* ends with {0}; or NULL */
    size_t min_operands, max_operands;
    exit_status (*run)(const cli_args *args);
} cli_command;

extern const cli_command *const cli_commands[]; /* ends with NULL */

const char *cli_value(const cli_args *args, const char *option); /* NULL where not given */
const char *cli_value_at(const cli_args *args, const char *option, size_t index);
bool cli_flag(const cli_args *args, const char *option);
bool cli_is_typed(const cli_args *args, const char *option); /* and not taken from its `env` */
const char *cli_operand(const cli_args *args, size_t index); /* NULL past the last */

/* Prints the error on stderr and returns EXIT_UNUSABLE. */
exit_status cli_fail(const kb_error *err);

/* Calls `handler` for SIGINT, SIGTERM and, except under nohup, SIGHUP. A second SIGINT or SIGTERM
 * ends the process at once. */
void cli_on_stop_signals(void (*handler)(int));

exit_status cli_main(int argc, char **argv);
