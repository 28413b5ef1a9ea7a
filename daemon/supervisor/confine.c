#include "supervisor/confine.h"

#include <errno.h>
#include <linux/capability.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/links.h"
#include "base/text.h"
#include "supervisor/landlock.h"
#include "supervisor/namespaces.h"

/* Root keeps what tar, install and setpriv need. With no_new_privs, exec gives none back. */
static bool drop_capabilities(kb_error *err)
{
    const unsigned kept = 1U << CAP_CHOWN | 1U << CAP_DAC_OVERRIDE | 1U << CAP_FOWNER |
                          1U << CAP_FSETID | 1U << CAP_SETGID | 1U << CAP_SETUID;
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct held[2] = {0}, wanted[2] = {0};
    syscall(SYS_capget, &header, held);
    wanted[0].effective = wanted[0].permitted = held[0].permitted & kept;
    return syscall(SYS_capset, &header, wanted) == 0 ||
           error_set(err, ERROR_UNAVAILABLE, "cannot drop capabilities: %s", strerror(errno));
}

/* What the command can do in the folder itself. One that does not exist is left as it is. */
static path_access access_in(const confine_options *options, const char *folder)
{
    char *real = folder ? realpath(folder, NULL) : NULL;
    path_access access = real ? rules_access_at(&options->rules, real) : PATH_WRITABLE;
    if (real && access == PATH_WRITABLE && options->method == METHOD_LANDLOCK &&
        rules_access_throughout(&options->rules, real) != PATH_WRITABLE)
        access = PATH_READ_ONLY;
    free(real);
    return access;
}

static void use_scratch(const char *scratch, const char *variable, const char *name, mode_t mode)
{
    char *folder = text_format("%s/%s", scratch, name);
    if (mkdir(folder, mode) == 0)
        chmod(folder, mode);
    setenv(variable, folder, 1);
    free(folder);
}

bool confine_self(const confine_options *options, kb_error *err)
{
    const char *home = getenv("HOME"), *temporary = getenv("TMPDIR");
    const path_access in_home = access_in(options, home),
                      in_cache = access_in(options, getenv("XDG_CACHE_HOME")),
                      in_temporary = access_in(options, temporary ? temporary : "/tmp");
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0)
        return error_set(err, ERROR_UNAVAILABLE, "cannot set no_new_privs: %s", strerror(errno));
    const bool confined = options->method == METHOD_LANDLOCK
                              ? landlock_confine(&options->rules, err)
                              : namespaces_mount(&options->rules, err);
    if (!confined || !drop_capabilities(err))
        return false;
    if (!options->scratch)
        return true;
    /* Only now, since earlier commands may have left links in the scratch folder. */
    if (in_temporary != PATH_WRITABLE)
        use_scratch(options->scratch, "TMPDIR", "tmp", S_ISVTX | 0777);
    if (in_cache != PATH_WRITABLE)
        unsetenv("XDG_CACHE_HOME");
    if (in_home != PATH_WRITABLE)
        use_scratch(options->scratch, "HOME", "home", 0700);
    /* So that ~/.local, ~/.cargo and the caches that exist are still found. */
    if (in_home == PATH_READ_ONLY)
        links_to_entries(home, getenv("HOME"));
    return true;
}
