#include "exec/project/machine_check.h"

enum { CHECK_TIMEOUT_S = 120 };

/* Compilers and linkers delete unfinished output, so a disk that was full has a little room again.
 * The check writes a file because statvfs() sees neither quotas nor a container's own mounts. */
#define MIN_FREE_BYTES "33554432"

static const char check_script[] =
    "PATH=$PATH:/usr/bin:/bin\n"
    "for folder in \"$PWD\" \"${TMPDIR:-/tmp}\"; do\n"
    "    [ -w \"$folder\" ] || continue\n"
    "    file=$(mktemp \"$folder/.kbench-XXXXXX\") || exit\n"
    "    { rm \"$file\" && head -c " MIN_FREE_BYTES " /dev/zero; } >\"$file\" ||\n"
    "        { echo \"cannot write " MIN_FREE_BYTES " bytes in $folder\"; exit 1; }\n"
    "done\n"
    "[ $# = 0 ] || exec \"$1\" -c ''\n";

bool machine_check(const checkout *co, const device_info *dev, const char *python,
                   const child_watch *watch, kb_error *failure)
{
    strv argv = {0}, env = {0};
    strv_add_all(&argv, dev ? dev->launcher : NULL);
    strv_add_all(&argv, co->project->launcher.items);
    strv_add_all(&argv, STRV("sh", "-c", check_script, "sh"));
    if (python)
        strv_add(&argv, python);
    strv_add_all(&env, co->project->env.items);
    strv_set(&env, "CUDA_VISIBLE_DEVICES", "%s", "");
    const child_options how = {.argv = argv.items,
                               .env = env.items,
                               .directory = co->folder,
                               .user = co->project->user,
                               .confinement = co->confinement};
    kb_error cause;
    const child_result ended =
        remote_run(dev ? dev->remote : co->ssh_host, "a check of the machine", how, CHECK_TIMEOUT_S,
                   &(child_watch){.interrupt_fd = watch->interrupt_fd}, NULL, &cause);
    strv_free(&env);
    strv_free(&argv);
    return ended.outcome == CHILD_SUCCEEDED ||
           error_set(failure, ERROR_UNAVAILABLE, "%s\nbefore that, %s", cause.message,
                     failure->message);
}
