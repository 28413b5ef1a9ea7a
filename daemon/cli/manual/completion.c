#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "cli/manual/manual.h"

/* What a shell can offer for a value or an operand. */
typedef struct {
    bool files, folders;
    char words[2048]; /* with spaces between them */
} offer;

/* The kind of value follows from its name in --help. */
static offer offer_for_value(const cli_option *option, const char *suites)
{
    const char *value = option->value;
    offer found = {.files = text_equal(value, "FILE") || text_equal(value, "PATH"),
                   .folders = text_equal(value, "DIR")};
    if (text_equal(value, "SUITE") || text_equal(option->name, "suite"))
        text_copy(found.words, sizeof found.words, suites);
    else if (strchr(value, '|'))
        text_copy(found.words, sizeof found.words, value);
    for (char *bar = found.words; (bar = strchr(bar, '|'));)
        *bar = ' ';
    return found;
}

static offer offer_for_operands(const cli_command *command, const char *suites)
{
    const char *operands = command->operands ? command->operands : "";
    offer found = {.files = strstr(operands, "FILE") || strstr(operands, "SUITE") ||
                            strstr(operands, "BASE"),
                   .folders = strstr(operands, "DIR") != NULL};
    if (strstr(operands, "SUITE"))
        text_copy(found.words, sizeof found.words, suites);
    return found;
}

/* For the inside of single quotes, with a backslash before each of the `special` characters. */
static void print_quoted(const char *text, const char *special)
{
    for (; *text; text++) {
        if (strchr(special, *text))
            putchar('\\');
        if (*text == '\'')
            printf("'\\''");
        else
            putchar(*text);
    }
}

static void print_bash_offer(offer what)
{
    printf("words='%s'%s", what.words, what.files ? " paths=-f" : what.folders ? " paths=-d" : "");
}

static void print_bash_command(const cli_command *command, const char *suites)
{
    printf("    %s)\n        case $previous in\n", command->name);
    for (const cli_option *option = command->options; option && option->name; option++) {
        if (!option->value)
            continue;
        printf("        --%s) ", option->name);
        print_bash_offer(offer_for_value(option, suites));
        printf(" ;;\n");
    }
    printf("        *) ");
    print_bash_offer(offer_for_operands(command, suites));
    printf(" options='");
    for (const cli_option *option = command->options; option && option->name; option++)
        printf("--%s ", option->name);
    printf("--help' ;;\n        esac ;;\n");
}

void manual_print_bash(const char *suites)
{
    printf("_kbenchd() {\n"
           "    local current=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]}\n"
           "    local command=${COMP_WORDS[1]} words= paths= options=\n"
           "    # bash makes three words of --option=value.\n"
           "    [[ $current != = ]] || current=\n"
           "    [[ $previous != = ]] || previous=${COMP_WORDS[COMP_CWORD - 2]}\n"
           "    ((COMP_CWORD > 1)) || command=help\n"
           "    case $command in\n"
           "    help) options='--help --version' words='");
    for (const cli_command *const *command = cli_commands; *command; command++)
        printf("%s ", (*command)->name);
    printf("' ;;\n");
    for (const cli_command *const *command = cli_commands; *command; command++)
        print_bash_command(*command, suites);
    printf("    esac\n"
           "    [[ $current != -* && $words$paths ]] || words=$options paths=\n"
           "    [[ -z $paths ]] || compopt -o filenames 2>/dev/null\n"
           "    mapfile -t COMPREPLY < <(compgen $paths -W \"$words\" -- \"$current\")\n"
           "}\n"
           "complete -F _kbenchd kbenchd\n");
}

static void print_zsh_action(offer what)
{
    if (what.words[0] && what.files)
        printf("{compadd %s; _files}", what.words);
    else if (what.words[0])
        printf("(%s)", what.words);
    else
        printf("%s", what.files ? "_files" : what.folders ? "_files -/" : " ");
}

static void print_zsh_command(const cli_command *command, const char *suites)
{
    printf("%s) _arguments -S '--help[show this help]'", command->name);
    for (const cli_option *option = command->options; option && option->name; option++) {
        printf(" \\\n    '%s--%s%s[", option->repeats ? "*" : "", option->name,
               option->value ? "=" : "");
        print_quoted(option->help, "[]:\\");
        printf("]");
        if (option->value) {
            printf(":");
            print_quoted(option->value, ":");
            printf(":");
            print_zsh_action(offer_for_value(option, suites));
        }
        printf("'");
    }
    if (command->operands) {
        printf(" \\\n    '*:");
        print_quoted(command->operands, ":");
        printf(":");
        print_zsh_action(offer_for_operands(command, suites));
        printf("'");
    }
    printf(" ;;\n");
}

void manual_print_zsh(const char *suites)
{
    printf("#compdef kbenchd\nif ((CURRENT == 2)); then\n    local -a known=(\n");
    for (const cli_command *const *command = cli_commands; *command; command++) {
        printf("        '%s:", (*command)->name);
        print_quoted((*command)->summary, "\\");
        printf("'\n");
    }
    printf("    )\n    _describe command known || compadd -- --help --version\n    return\nfi\n"
           "shift words\n((CURRENT--))\ncase $words[1] in\n");
    for (const cli_command *const *command = cli_commands; *command; command++)
        print_zsh_command(*command, suites);
    printf("esac\n");
}

static void print_fish_offer(offer what)
{
    if (what.files)
        printf(" -F");
    if (what.words[0] || what.folders)
        printf(" -a '%s'", what.folders ? "(__fish_complete_directories)" : what.words);
}

static void print_fish_description(const char *text)
{
    printf(" -d '");
    print_quoted(text, "\\");
    printf("'\n");
}

static void print_fish_command(const cli_command *command, const char *suites)
{
    printf("complete -c kbenchd -n __fish_use_subcommand -a %s", command->name);
    print_fish_description(command->summary);
    char *start = text_format("complete -c kbenchd -n '__kbenchd_runs %s'", command->name);
    printf("%s", start);
    print_fish_offer(offer_for_operands(command, suites));
    printf("\n");
    for (const cli_option *option = command->options; option && option->name; option++) {
        printf("%s -l %s", start, option->name);
        if (option->value) {
            const offer what = offer_for_value(option, suites);
            printf(what.files ? " -r" : " -x");
            print_fish_offer(what);
        }
        print_fish_description(option->help);
    }
    free(start);
}

void manual_print_fish(const char *suites)
{
    printf("function __kbenchd_runs\n"
           "    set -l words (commandline -opc)\n"
           "    test \"$words[2]\" = $argv[1]\n"
           "end\n"
           "complete -c kbenchd -f\n"
           "complete -c kbenchd -l help -d 'Show help'\n"
           "complete -c kbenchd -n __fish_use_subcommand -l version -d 'Name this build'\n");
    for (const cli_command *const *command = cli_commands; *command; command++)
        print_fish_command(*command, suites);
}
