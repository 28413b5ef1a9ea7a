#include "cli/command.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/version.h"
#include "util/build_info.h"
#include "util/names.h"

typedef struct {
    const cli_option *option; /* NULL for an operand */
    const char *value;
} cli_word;

struct cli_args {
    const cli_command *command;
    cli_word *words;
    size_t count;
};

/* A NULL name finds operands. */
static const char *find_word(const cli_args *args, const char *name, size_t index)
{
    for (size_t i = 0; i < args->count; i++) {
        const cli_word *word = &args->words[i];
        if (text_equal(word->option ? word->option->name : NULL, name) && index-- == 0)
            return word->value;
    }
    return NULL;
}

static const cli_option *find_option(const cli_command *command, const char *name, kb_error *err)
{
    name_search search = {.wanted = name};
    for (const cli_option *option = command->options; option && option->name; option++) {
        if (text_equal(option->name, name))
            return option;
        name_search_offer(&search, option->name);
    }
    name_search_offer(&search, "help");
    name_search_fail(&search, "option", ERROR_INVALID, err);
    return NULL;
}

const char *cli_value_at(const cli_args *args, const char *option, size_t index)
{
    const char *value = find_word(args, option, index);
    if (value || index > 0)
        return value;
    kb_error ignored;
    const cli_option *declared = find_option(args->command, option, &ignored);
    value = declared && declared->env ? getenv(declared->env) : NULL;
    return value && *value ? value : NULL;
}

const char *cli_value(const cli_args *args, const char *option)
{
    return cli_value_at(args, option, 0);
}

bool cli_flag(const cli_args *args, const char *option)
{
    return cli_value(args, option) != NULL;
}

bool cli_is_typed(const cli_args *args, const char *option)
{
    return find_word(args, option, 0) != NULL;
}

const char *cli_operand(const cli_args *args, size_t index)
{
    return find_word(args, NULL, index);
}

exit_status cli_fail(const kb_error *err)
{
    fprintf(stderr, "kbenchd: %s\n", err->message);
    return EXIT_UNUSABLE;
}

/* Reads the option at `**rest`, and moves `*rest` on to its value if that is a word of its own. */
static bool parse_option(cli_args *args, char ***rest, kb_error *err)
{
    const char *word = **rest;
    if (word[1] != '-')
        return error_set(err, ERROR_INVALID, "unknown option \"%s\"; options start with --", word);
    char *name = alloc_checked(strndup(word + 2, strcspn(word + 2, "=")));
    const cli_option *option = find_option(args->command, name, err);
    free(name);
    if (!option && args->command->operands && strstr(args->command->operands, "-- ARGS"))
        return error_advise(err, "put a script's own options after --");
    if (!option)
        return false;
    const char *equals = strchr(word, '='), *next = (*rest)[1];
    if (!option->repeats && find_word(args, option->name, 0))
        return error_set(err, ERROR_INVALID, "--%s is given twice", option->name);
    if (!option->value && equals)
        return error_set(err, ERROR_INVALID, "--%s takes no value", option->name);
    if (option->value && !equals && (!next || text_starts_with(next, "--")))
        return error_set(err, ERROR_INVALID, "--%s needs a value: %s", option->name, option->value);
    const char *value = equals ? equals + 1 : "";
    if (option->value && !equals)
        value = *++*rest;
    args->words[args->count++] = (cli_word){option, value};
    return true;
}

static bool parse_words(cli_args *args, char **rest, kb_error *err)
{
    const cli_command *command = args->command;
    size_t operands = 0;
    for (bool options_ended = false; *rest; rest++) {
        if (!options_ended && text_equal(*rest, "--")) {
            options_ended = true;
        } else if (!options_ended && (*rest)[0] == '-' && (*rest)[1]) {
            if (!parse_option(args, &rest, err))
                return false;
        } else if (operands++ < command->max_operands) {
            args->words[args->count++] = (cli_word){NULL, *rest};
        } else {
            return error_set(err, ERROR_INVALID, "unexpected argument \"%s\"", *rest);
        }
    }
    return operands >= command->min_operands ||
           error_set(err, ERROR_INVALID, "%s needs %s", command->name, command->operands);
}

static void print_command_help(const cli_command *command)
{
    printf("Usage: kbenchd %s%s%s%s\n\n%s\n", command->name, command->operands ? " " : "",
           command->operands ? command->operands : "", command->options ? " [OPTION...]" : "",
           command->summary);
    if (command->details)
        printf("\n%s\n", command->details);
    printf("\nOptions:\n");
    for (const cli_option *option = command->options; option && option->name; option++) {
        char *usage = text_format("--%s %s", option->name, option->value ? option->value : "");
        printf("  %-22s %s", usage, option->help);
        if (option->env)
            printf(" (or $%s)", option->env);
        printf("\n");
        free(usage);
    }
    printf("  %-22s %s\n", "--help", "show this help");
}

static void print_overview(FILE *out)
{
    fprintf(out, "Usage: kbenchd COMMAND [ARGUMENT...]\n\n"
                 "Times GPU kernels, checks their answers and keeps their history.\n\nCommands:\n");
    for (const cli_command *const *command = cli_commands; *command; command++)
        fprintf(out, "  %-10s %s\n", (*command)->name, (*command)->summary);
    fprintf(out, "\n`kbenchd COMMAND --help` describes one; `kbenchd --version` names this build.\n"
                 "Exit status: 0 fine; 1 a regression, failed verdict or errored case;\n"
                 "2 bad usage or input, or could not run; 3 inconclusive, or nothing measured.\n");
}

static bool is_help(const char *word)
{
    return text_equal(word, "--help") || text_equal(word, "-h");
}

static exit_status invoke(const cli_command *command, char **rest, bool help)
{
    size_t count = 0;
    for (bool options_ended = false; rest[count]; count++) {
        options_ended |= text_equal(rest[count], "--");
        help |= !options_ended && is_help(rest[count]);
    }
    if (help) {
        print_command_help(command);
        return EXIT_FINE;
    }
    kb_error err;
    cli_args args = {.command = command, .words = alloc_zeroed(count + 1, sizeof(cli_word))};
    exit_status status = EXIT_UNUSABLE;
    if (parse_words(&args, rest, &err))
        status = command->run(&args);
    else
        fprintf(stderr, "kbenchd: %s\nSee `kbenchd %s --help`.\n", err.message, command->name);
    free(args.words);
    return status;
}

static exit_status dispatch(char **words)
{
    const bool help = is_help(words[0]) || text_equal(words[0], "help");
    words += help;
    if (!words[0]) {
        print_overview(stdout);
        return EXIT_FINE;
    }
    if (text_equal(words[0], "--version")) {
        printf("kbenchd %s (%s)\n", KBENCHD_VERSION, this_build.commit);
        return EXIT_FINE;
    }
    name_search search = {.wanted = words[0]};
    for (const cli_command *const *command = cli_commands; *command; command++) {
        if (text_equal((*command)->name, words[0]))
            return invoke(*command, words + 1, help);
        name_search_offer(&search, (*command)->name);
    }
    kb_error err;
    name_search_fail(&search, "command", ERROR_INVALID, &err);
    return cli_fail(&err);
}

void cli_on_stop_signals(void (*handler)(int))
{
    struct sigaction action = {.sa_handler = handler, .sa_flags = SA_RESETHAND | SA_RESTART},
                     before;
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
    /* A terminal that closes may send two: its shell's and the kernel's. */
    action.sa_flags = SA_RESTART;
    if (sigaction(SIGHUP, NULL, &before) == 0 && before.sa_handler != SIG_IGN)
        sigaction(SIGHUP, &action, NULL);
}

exit_status cli_main(int argc, char **argv)
{
    signal(SIGPIPE, SIG_IGN);
    /* If SIGCHLD stayed ignored, as it can be inherited, children's exit statuses would be lost. */
    signal(SIGCHLD, SIG_DFL);
    if (argc < 2) {
        print_overview(stderr);
        return EXIT_UNUSABLE;
    }
    const exit_status status = dispatch(argv + 1);
    if (fflush(stdout) == 0 && !ferror(stdout))
        return status;
    fprintf(stderr, "kbenchd: the output could not be written in full\n");
    return EXIT_UNUSABLE;
}
