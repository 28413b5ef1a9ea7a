#include "exec/project/ssh_build.h"

#include <dirent.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/version.h"
#include "exec/project/builds.h"
#include "exec/project/checkout_build.h"
#include "util/digest.h"

enum { FILE_WORK_TIMEOUT_S = 600 };

#define DEFAULT_FOLDER ".cache/kbenchd/remote"

/* A login may print a banner, so a script's output starts after this line. */
#define ANSWER "kbenchd-answers"

/* The status for a failure that is not the commit's, as with container runtimes. */
#define SSH_HOST_FAULT "125"
enum { SSH_HOST_FAULT_STATUS = 125 };

/* Values reach these scripts only as arguments, never as part of their text. */
#define IS_BUILT "[ -d \"$build\" ] && [ \"$(cat \"$build.built\" 2>/dev/null)\" = \"$mark\" ]"
#define REMOVE_BUILD                                                                               \
    "rm -f \"$build.built\"; chmod -R u+rwX \"$build\" \"$build.home\" 2>/dev/null; "              \
    "rm -rf \"$build.home\" \"$build\""

/* Removes the builds of commits that we no longer keep, and prints ANSWER if the wanted one exists.
 */
static const char look_script[] =
    "wanted=$1 mark=$2 kept=$3\n"
    "mkdir -p \"${wanted%/*}\" || exit\n"
    "for lock in \"${wanted%/*}\"/*.lock; do\n"
    "    build=${lock%.lock}\n"
    "    case $kept in *\"/${build##*/}/\"*) continue ;; esac\n"
    "    [ -e \"$lock\" ] && (flock -n 9 && { " REMOVE_BUILD " \"$lock\"; }) 9>\"$lock\"\n"
    "done\n"
    "build=$wanted\n"
    "if " IS_BUILT "; then echo " ANSWER "; fi\n";

/* Reads a tar of the sources from stdin. The lock lets an SSH host's GPUs share one build. */
static const char build_script[] =
    "build=$1 mark=$2; shift 2\n"
    "exec 9>\"$build.lock\" && flock 9 || exit " SSH_HOST_FAULT "\n"
    "if " IS_BUILT "; then exit 0; fi\n" REMOVE_BUILD "\n"
    "mkdir \"$build\" && cd \"$build\" && tar -x -m --no-same-owner -f - || exit " SSH_HOST_FAULT
    "\n"
    "\"$@\" </dev/null 9>&- || exit\n"
    "sync -f . && echo \"$mark\" >\"$build.built\" || exit " SSH_HOST_FAULT "\n";

static const char take_script[] =
    "if [ -f \"./$1\" ]; then echo " ANSWER " && cat \"./$1\" && rm -f \"./$1\"; fi";

/* Leaves in `answer` what follows the ANSWER line, and sets `*answered` if there is one. */
static bool ask(remote *ssh_host, child_options how, const child_watch *watch, text_buffer *answer,
                bool *answered, kb_error *err)
{
    text_buffer output = {0};
    const bool ok = remote_run(ssh_host, "file work on the SSH host", how, FILE_WORK_TIMEOUT_S,
                               watch, &output, err)
                        .outcome == CHILD_SUCCEEDED;
    const size_t length = strlen(ANSWER "\n");
    const char *at = output.data ? memmem(output.data, output.length, ANSWER "\n", length) : NULL;
    *answered = at != NULL;
    if (at && answer)
        text_append(answer, at + length, output.length - (size_t)(at + length - output.data));
    free(output.data);
    return ok;
}

static char *project_folder(const remote *ssh_host, const config_project *project)
{
    const char *folder = remote_settings(ssh_host)->remote_device.ssh.folder;
    if (folder && folder[0] == '/')
        return text_format("%s/%s", folder, project->name);
    return text_format("%s/%s/%s", remote_report(ssh_host)->directory,
                       folder ? folder : DEFAULT_FOLDER, project->name);
}

/* "/COMMIT/COMMIT/": the commits whose sources we keep, including all that queued jobs need. */
static char *kept_commits(const checkout *sources)
{
    char *parent = text_format("%s/..", sources->folder);
    text_buffer kept = {0};
    DIR *dir = opendir(parent);
    text_appendf(&kept, "%s/", strrchr(sources->folder, '/'));
    for (const struct dirent *entry; dir && (entry = readdir(dir));) {
        if (!strchr(entry->d_name, '.'))
            text_appendf(&kept, "%s/", entry->d_name);
    }
    if (dir)
        closedir(dir);
    free(parent);
    return kept.data;
}

static ssh_build_status send_and_build(const checkout *built, const char *mark,
                                       const child_watch *watch, kb_error *err)
{
    const char *sources = built->sources->folder;
    char *archive = text_format("%s.%s.tar", sources, random_uuid().text);
    const child_options pack = {.argv = STRV("tar", "-c", "--exclude=.git", "-f", archive, "."),
                                .directory = sources};
    ssh_build_status status = SSH_BUILD_HOST_FAILED;
    if (child_run("tar", &pack, FILE_WORK_TIMEOUT_S, watch, NULL, err).outcome == CHILD_SUCCEEDED) {
        child_watch_note(watch, "building %.12s on %s", strrchr(sources, '/') + 1,
                         remote_report(built->ssh_host)->node);
        strv argv = {0}, env = {0};
        strv_add_all(&argv, STRV("sh", "-c", build_script, "sh", built->folder, mark));
        const double timeout_s = checkout_add_build(built, watch, &argv, &env);
        const child_options how = {.argv = argv.items, .env = env.items, .input_file = archive};
        const child_result ended =
            remote_run(built->ssh_host, "the build", how, timeout_s, watch, NULL, err);
        if (ended.outcome == CHILD_SUCCEEDED) {
            status = SSH_BUILD_READY;
        } else if (ended.exit_status != SSH_HOST_FAULT_STATUS &&
                   ended.exit_status != REMOTE_LAUNCHER_FAILED) {
            checkout_classify_build(built, ended, watch, err);
            status = err->kind == ERROR_INVALID ? SSH_BUILD_COMMAND_FAILED : SSH_BUILD_HOST_FAILED;
        }
        strv_free(&argv);
        strv_free(&env);
    }
    unlink(archive);
    free(archive);
    return status;
}

static ssh_build_status ensure_build(const checkout *built, const child_watch *watch, kb_error *err)
{
    char *mark = text_format("%s %s", KBENCHD_VERSION, build_settings_digest(built->project).text),
         *kept = kept_commits(built->sources);
    const child_options look = {.argv =
                                    STRV("sh", "-c", look_script, "sh", built->folder, mark, kept),
                                .user = built->project->user};
    bool is_built = false;
    ssh_build_status status = SSH_BUILD_HOST_FAILED;
    if (ask(built->ssh_host, look, watch, NULL, &is_built, err))
        status = is_built ? SSH_BUILD_READY : send_and_build(built, mark, watch, err);
    free(kept);
    free(mark);
    return status;
}

ssh_build_status ssh_build_open(checkout *built, remote *ssh_host, const checkout *sources,
                                const child_watch *watch, kb_error *err)
{
    *built = (checkout){.project = sources->project,
                        .manifest = sources->manifest,
                        .ssh_host = ssh_host,
                        .sources = sources};
    if (!sources->manifest)
        return SSH_BUILD_READY;
    if (!sources->is_unbuilt) {
        error_set(err, ERROR_INVALID,
                  "a work tree is measured on the machine that has it; for \"%s\", commit it and "
                  "use `kbenchd trigger`",
                  remote_settings(ssh_host)->id);
        return SSH_BUILD_HOST_FAILED;
    }
    char *top = project_folder(ssh_host, sources->project);
    built->folder = text_format("%s/builds%s", top, strrchr(sources->folder, '/'));
    built->writers_folder = text_format("%s/cache/" WRITERS_FOLDER, top);
    free(top);
    for (size_t i = 0; i < sources->plugins.count; i++)
        strv_addf(&built->plugins, "%s%s", built->folder,
                  sources->plugins.items[i] + strlen(sources->folder));
    return ensure_build(built, watch, err);
}

void ssh_build_close(checkout *built)
{
    strv_free(&built->plugins);
    free(built->writers_folder);
    free(built->folder);
    *built = (checkout){0};
}

char *ssh_build_cache_root(const checkout *built)
{
    char *top = project_folder(built->ssh_host, built->project),
         *root = text_format("%s/cache", top);
    free(top);
    return root;
}

bool ssh_build_remove(const checkout *built, const char *path, const child_watch *watch,
                      kb_error *err)
{
    const child_options how = {.argv = STRV("rm", path[0] == '/' ? "-rf" : "-f", "--", path),
                               .directory = built->folder};
    return ask(built->ssh_host, how, watch, NULL, &(bool){false}, err);
}

bool ssh_build_take_file(const checkout *built, const char *path, text_buffer *bytes,
                         const child_watch *watch, kb_error *err)
{
    const child_options how = {.argv = STRV("sh", "-c", take_script, "sh", path),
                               .directory = built->folder};
    bool exists = false;
    return ask(built->ssh_host, how, watch, bytes, &exists, err) &&
           (exists || error_set(err, ERROR_NOT_FOUND, "the script did not write %s", path));
}
