#include "cli/run_flags.h"

static void copy_text(const cli_args *args, const char *field, cJSON *request)
{
    if (cli_value(args, field))
        json_set_string(request, field, cli_value(args, field));
}

bool run_flags_to_work(const cli_args *args, cJSON *request, kb_error *err)
{
    const char *flag = cli_value(args, "suite"), *operand = cli_operand(args, 0);
    if ((flag && operand) || (!flag && !operand && !json_get(request, "suite")))
        return error_set(err, ERROR_INVALID, "name one suite, as in: --suite smoke");
    if (flag || operand)
        json_set_string(request, "suite", flag ? flag : operand);
    copy_text(args, "filter", request);
    copy_text(args, "project", request);
    if (cli_value_at(args, "device", 1)) {
        for (size_t i = 0; cli_value_at(args, "device", i); i++)
            json_append_string(json_array_at(request, "device"), cli_value_at(args, "device", i));
    } else if (cli_value(args, "device")) {
        json_set_string(request, "device", cli_value(args, "device"));
    }
    return true;
}

bool run_flags_to_request(const cli_args *args, const char *commit, cJSON *request, kb_error *err)
{
    if (!run_flags_to_work(args, request, err))
        return false;
    copy_text(args, "branch", request);
    copy_text(args, "base", request);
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
