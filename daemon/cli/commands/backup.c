#include <stdio.h>
#include <sys/stat.h>

#include "base/text.h"
#include "cli/command.h"
#include "store/backup.h"

static const cli_option options[] = {
    {.name = "data", .value = "DIR", .help = "the service's data folder (default ./data)"},
    {0},
};

static exit_status backup(const cli_args *args)
{
    kb_error err;
    struct stat status;
    const char *target = cli_operand(args, 0), *data = cli_value(args, "data");
    if (!*target || text_equal(target, "-")) {
        error_set(&err, ERROR_INVALID, "a backup needs the name of a new file");
        return cli_fail(&err);
    }
    if (lstat(target, &status) == 0) {
        error_set(&err, ERROR_CONFLICT, "%s exists already; name a new file", target);
        return cli_fail(&err);
    }
    if (!store_backup(data ? data : "data", target, &err))
        return cli_fail(&err);
    fprintf(stderr, "wrote %s; to restore it, copy it into an empty data folder as kbenchd.db\n",
            target);
    return EXIT_FINE;
}

const cli_command backup_command = {
    .name = "backup",
    .operands = "FILE",
    .summary = "Copy a service's database, whether or not it is running",
    .details = "Works on the data folder, so run it as the service's user. FILE must be new, and\n"
               "appears only once it is complete.",
    .options = options,
    .min_operands = 1,
    .max_operands = 1,
    .run = backup,
};
