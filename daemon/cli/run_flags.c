#include "cli/run_flags.h"

#include "base/alloc.h"

bool run_flags_to_request(const cli_args *args, const char *commit, cJSON *request, kb_error *err)
{
    static const char *const text_fields[] = {"filter", "project", "branch", "base"};
    const char *flag = cli_value(args, "suite"), *operand = cli_operand(args, 0);
    if ((flag && operand) || (!flag && !operand && !json_get(request, "suite")))
        return error_set(err, ERROR_INVALID, "name one suite, as in: --suite smoke");
    if (flag || operand)
        json_set_string(request, "suite", flag ? flag : operand);
    for (size_t i = 0; i < COUNT_OF(text_fields); i++) {
        if (cli_value(args, text_fields[i]))
            json_set_string(request, text_fields[i], cli_value(args, text_fields[i]));
    }
    if (cli_value_at(args, "device", 1)) {
        for (size_t i = 0; cli_value_at(args, "device", i); i++)
            json_append_string(json_array_at(request, "device"), cli_value_at(args, "device", i));
    } else if (cli_value(args, "device")) {
        json_set_string(request, "device", cli_value(args, "device"));
    }
    if (commit)
        json_set_string(request, "commit", commit);
    if (cli_flag(args, "merge-base"))
        json_set_bool(request, "merge_base", true);
    if (cli_flag(args, "ignore-paths"))
        json_set_bool(request, "ignore_paths", true);
    if (cli_flag(args, "retune"))
        json_set_bool(request, "retune", true);
    const char *priority = cli_value(args, "priority");
    if (priority && !json_is_integer(json_set(request, "priority", json_parse(priority))))
        return error_set(err, ERROR_INVALID, "--priority must be a whole number, got \"%s\"",
                         priority);
    return true;
}
