#include <stdio.h>

#include "cli/manual/manual.h"

/* What stands between backticks becomes bold. */
static void print_roff(const char *text)
{
    bool bold = false;
    for (const char *at = text; *at; at++) {
        if ((at == text || at[-1] == '\n') && (*at == '.' || *at == '\''))
            printf("\\&");
        if (*at == '`') {
            bold = !bold;
            printf(bold ? "\\fB" : "\\fR");
        } else if (*at == '\\') {
            printf("\\e");
        } else if (*at == '-') {
            printf("\\-");
        } else if (*at == '\n' && at[1] == ' ') {
            printf("\n.br\n");
        } else {
            putchar(*at);
        }
    }
}

static void print_placeholder(const char *name)
{
    if (!name)
        return;
    printf(" \\fI");
    print_roff(name);
    printf("\\fR");
}

static void print_option(const cli_option *option)
{
    printf(".TP\n\\fB\\-\\-");
    print_roff(option->name);
    printf("\\fR");
    print_placeholder(option->value);
    printf("\n");
    print_roff(option->help);
    if (option->env)
        printf(" (or \\fB$%s\\fR)", option->env);
    printf("\n");
}

static void print_command(const cli_command *command)
{
    printf(".SS kbenchd %s", command->name);
    print_placeholder(command->operands);
    printf("\n");
    print_roff(command->summary);
    printf(".\n");
    if (command->details) {
        printf(".PP\n");
        print_roff(command->details);
        printf("\n");
    }
    for (const cli_option *option = command->options; option && option->name; option++)
        print_option(option);
}

void manual_print_commands(void)
{
    for (const cli_command *const *command = cli_commands; *command; command++)
        print_command(*command);
}
