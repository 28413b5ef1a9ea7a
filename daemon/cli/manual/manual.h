/* manual.h: the man page and the shells' completions, printed from the tables of the commands.
 * The build runs this program, which is not installed. */
#pragma once

#include "cli/command.h"

/* The section COMMANDS, as roff. */
void manual_print_commands(void);

/* `suites` holds the names of the shipped suites, with spaces between them. */
void manual_print_bash(const char *suites);
void manual_print_zsh(const char *suites);
void manual_print_fish(const char *suites);
