#include "exec/project/builds.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "exec/project/checkout_build.h"
#include "exec/project/harness.h"
#include "util/digest.h"
#include "util/file.h"
#include "util/git_checkout.h"
#include "util/git_snapshot.h"
#include "util/log.h"
#include "util/paths.h"

enum { FILE_WORK_TIMEOUT_S = 600 };

/* Takes `folder`. */
static project_home home_in(const config_project *project, char *folder)
{
    project_home home = {.project = project};
    text_copy(home.folder, sizeof home.folder, folder);
    snprintf(home.repository, PATH_MAX, "%s/repository.git", folder);
    snprintf(home.builds, PATH_MAX, "%s/builds", folder);
    snprintf(home.cache, PATH_MAX, "%s/cache", folder);
    snprintf(home.writers, PATH_MAX, "%s/cache/" WRITERS_FOLDER, folder);
    snprintf(home.scratch, PATH_MAX, "%s/scratch", folder);
    free(folder);
    return home;
}

project_home project_home_of(const config_project *project, const char *data_folder)
{
    return home_in(project, text_format("%s/projects/%s", data_folder, project->name));
}

project_home project_home_for_patch(const project_home *home, int64_t run)
{
    project_home own =
        home_in(home->project, text_format("%s/" PATCHES_FOLDER "/%" PRId64, home->folder, run));
    own.is_patch = true;
    text_copy(own.writers, sizeof own.writers, home->writers);
    return own;
}

project_home project_home_for_ssh_hosts(const project_home *home)
{
    project_home sources = *home;
    snprintf(sources.builds, PATH_MAX, "%.*s.sources", PATH_MAX - 16, home->builds);
    sources.unbuilt = true;
    return sources;
}

git_repo project_home_repo(const project_home *home, const child_watch *watch)
{
    return (git_repo){
        .folder = home->repository, .url = home->project->repository, .watch = *watch};
}

static bool run_tool(const char *const *argv, const char *user, kb_error *err)
{
    return child_run(argv[0], &(child_options){.argv = argv, .directory = "/", .user = user},
                     FILE_WORK_TIMEOUT_S, &(child_watch){.interrupt_fd = -1}, NULL, err)
               .outcome == CHILD_SUCCEEDED;
}

/* `chown -R` follows no link. */
bool project_hand_over(const config_project *project, const char *folder, bool whole, kb_error *err)
{
    child_account account;
    if (!project->user || !child_find_user(project->user, &account, err))
        return !project->user;
    char *owner = text_format("%u:%u", account.uid, account.gid);
    const bool ok = run_tool(STRV("chown", whole ? "-hR" : "-h", owner, "--", folder), NULL, err);
    free(owner);
    return ok;
}

bool project_home_prepare(const project_home *home, kb_error *err)
{
    const config_project *project = home->project;
    if ((project->repository && !paths_make_folder(home->builds, err)) ||
        !paths_make_folder(home->cache, err))
        return false;
    if (!project->user)
        return true;
    char *runner = paths_lib("kbench-runner");
    const bool ok = project_hand_over(project, home->cache, false, err) &&
                    run_tool(STRV("ls", "-d", "--", home->cache, runner), project->user, err);
    free(runner);
    return ok || error_prefix(err, "cannot run as \"%s\"", project->user);
}

bool project_remove_folder(const config_project *project, const char *folder, kb_error *err)
{
    if (access(folder, F_OK) != 0)
        return true;
    /* Some build tools leave folders read-only. */
    run_tool(STRV("chmod", "-R", "u+rwX", "--", folder), project->user, err);
    return run_tool(STRV("rm", "-rf", "--one-file-system", "--", folder), NULL, err);
}

hex_text build_settings_digest(const config_project *project)
{
    static const char *const keys[] = {"python", "env", "launcher", "user"};
    cJSON *settings = cJSON_CreateObject();
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        json_set(settings, keys[i], json_copy(json_get(project->node, keys[i])));
    if (project->build_inputs)
        json_set_string(settings, "inputs", project->build_inputs);
    char *text = json_print(settings);
    const hex_text digest = digest_text(text);
    free(text);
    cJSON_Delete(settings);
    return digest;
}

build_name build_name_of(build_source source)
{
    build_name name;
    if (source.harness_commit)
        snprintf(name.text, sizeof name.text, "%s-%s", source.commit, source.harness_commit);
    else
        text_copy(name.text, sizeof name.text, source.commit);
    return name;
}

static char *folder_of(const project_home *home, const char *name)
{
    return text_format("%s/%s", home->builds, name);
}

static char *mark_of(const project_home *home, const char *name)
{
    return text_format("%s/%s.built", home->builds, name);
}

static char *own_home_of(const char *folder)
{
    return text_format("%s.home", folder);
}

/* The home goes first: builds_trim() finds what is left by its checkout. */
static bool remove_checkout(const config_project *project, const char *folder, kb_error *err)
{
    char *own_home = own_home_of(folder);
    const bool ok = project_remove_folder(project, own_home, err) &&
                    project_remove_folder(project, folder, err);
    free(own_home);
    return ok;
}

static bool make_own_home(const config_project *project, const char *folder, kb_error *err)
{
    char *own_home = own_home_of(folder);
    const bool ok =
        mkdir(own_home, 0700) == 0
            ? project_hand_over(project, own_home, false, err)
            : error_set(err, ERROR_UNAVAILABLE, "cannot make %s: %s", own_home, strerror(errno));
    free(own_home);
    return ok;
}

static void allow_writes(const project_home *home, checkout *co)
{
    char *own_home = own_home_of(co->folder);
    if (home->is_patch)
        confinement_seal(co->confinement, STRV(co->folder, own_home, home->cache), home->scratch);
    else if (co->confinement)
        strv_add(&co->confinement->writable, own_home);
    free(own_home);
}

/* The service reads these files with its own rights, and quotes them in errors. */
static bool check_own_file(const char *folder, const char *parent, const char *name, kb_error *err)
{
    char *path = text_format("%s/%s", parent, name), *real = realpath(path, NULL);
    char *top = realpath(folder, NULL);
    struct stat status;
    const bool ok =
        !real || (top && text_starts_with(real, top) && strchr("/", real[strlen(top)]) &&
                  stat(real, &status) == 0 && (S_ISREG(status.st_mode) || S_ISDIR(status.st_mode)));
    free(top);
    free(real);
    free(path);
    return ok || error_set(err, ERROR_INVALID, "%s is not a plain file inside the project", name);
}

static checkout *open_checked(const project_home *home, const char *folder, kb_error *err)
{
    /* The service may have been restarted, with other settings, since it took the patch. */
    if (home->is_patch && !config_project_check_patches(home->project, err)) {
        err->kind = ERROR_UNAVAILABLE;
        return NULL;
    }
    checkout *co = check_own_file(folder, folder, MANIFEST_NAME, err)
                       ? checkout_open(home->project, folder, err)
                       : NULL;
    DIR *dir = co ? opendir(co->suites_folder) : NULL;
    for (const struct dirent *entry; co && dir && (entry = readdir(dir));) {
        if (strcasestr(entry->d_name, ".json") &&
            !check_own_file(folder, co->suites_folder, entry->d_name, err)) {
            checkout_free(co);
            co = NULL;
        }
    }
    if (dir)
        closedir(dir);
    if (co) {
        co->writers_folder = text_dup(home->writers);
        allow_writes(home, co);
    } else {
        err->kind = access(folder, R_OK | X_OK) == 0 ? ERROR_INVALID : ERROR_UNAVAILABLE;
    }
    return co;
}

checkout *build_open(const project_home *home, build_source source, kb_error *err)
{
    const build_name name = build_name_of(source);
    char *mark = mark_of(home, name.text), *folder = folder_of(home, name.text);
    char *digest = file_read_text(mark, sizeof(hex_text), err), *own_home = own_home_of(folder);
    checkout *co = NULL;
    if (text_equal(digest, build_settings_digest(home->project).text) &&
        access(folder, F_OK) == 0 && access(own_home, F_OK) == 0) {
        utimensat(AT_FDCWD, mark, NULL, 0);
        co = open_checked(home, folder, err);
        if (co)
            co->is_unbuilt = home->unbuilt;
    } else {
        error_set(err, ERROR_NOT_FOUND, "there is no build of %.12s", source.commit);
    }
    free(own_home);
    free(digest);
    free(folder);
    free(mark);
    return co;
}

static bool mark_built(const project_home *home, const char *name, kb_error *err)
{
    char *mark = mark_of(home, name);
    FILE *file = fopen(mark, "we");
    if (file) {
        /* After a power cut the mark must not exist unless the built files are on disk. */
        syncfs(fileno(file));
        fputs(build_settings_digest(home->project).text, file);
    }
    const bool ok = (file && fclose(file) == 0) ||
                    error_set(err, ERROR_UNAVAILABLE, "cannot write %s: %s", mark, strerror(errno));
    free(mark);
    return ok;
}

static bool remove_build(const project_home *home, const char *name, kb_error *err)
{
    char *mark = mark_of(home, name), *folder = folder_of(home, name);
    unlink(mark);
    const bool ok = remove_checkout(home->project, folder, err);
    free(folder);
    free(mark);
    return ok;
}

/* No code of the commit runs here, so a failure is never the commit's fault. */
static bool check_out(const project_home *home, build_source source, const char *folder,
                      const child_watch *watch, kb_error *err)
{
    const git_repo repo = project_home_repo(home, watch);
    git_repo work_tree = repo;
    work_tree.folder = folder;
    /* Always a fresh folder: git must not run where the project's code has written. */
    if (paths_make_folder(home->builds, err) && remove_build(home, strrchr(folder, '/') + 1, err) &&
        (home->project->is_work_tree ? git_snapshot_checkout : git_checkout)(&repo, source.commit,
                                                                             folder, err) &&
        (!source.harness_commit || harness_take(&work_tree, source.harness_commit, err)) &&
        project_hand_over(home->project, folder, true, err) &&
        make_own_home(home->project, folder, err))
        return true;
    err->kind = ERROR_UNAVAILABLE;
    return error_prefix(err, "cannot check out %.12s in %s", source.commit, home->builds);
}

static bool make_build(const project_home *home, build_source source, const child_watch *watch,
                       kb_error *err)
{
    const build_name name = build_name_of(source);
    char *folder = folder_of(home, name.text);
    checkout *co =
        check_out(home, source, folder, watch, err) ? open_checked(home, folder, err) : NULL;
    const bool ok =
        co && (home->unbuilt || checkout_build(co, watch, err)) && mark_built(home, name.text, err);
    if (!ok)
        remove_build(home, name.text, &(kb_error){0});
    checkout_free(co);
    free(folder);
    return ok;
}

checkout *build_ensure(const project_home *home, build_source source, const child_watch *watch,
                       kb_error *err)
{
    checkout *co = build_open(home, source, err);
    if (!home->unbuilt)
        child_watch_note(watch, co ? "%.12s is built already" : "building %.12s", source.commit);
    if (co || !make_build(home, source, watch, err))
        return co;
    co = build_open(home, source, err);
    if (!co && err->kind == ERROR_NOT_FOUND) /* the folder went away just now */
        err->kind = ERROR_UNAVAILABLE;
    return co;
}

checkout *build_scratch_open(const project_home *home, build_source source,
                             const child_watch *watch, kb_error *err)
{
    /* If the service dies meanwhile, builds_trim() takes this for the stalest build. */
    char *folder = folder_of(home, random_uuid().text);
    checkout *co =
        check_out(home, source, folder, watch, err) ? open_checked(home, folder, err) : NULL;
    if (co)
        co->is_unbuilt = home->unbuilt;
    else
        remove_checkout(home->project, folder, &(kb_error){0});
    free(folder);
    return co;
}

void build_scratch_close(checkout *co)
{
    remove_checkout(co->project, co->folder, &(kb_error){0});
    checkout_free(co);
}

/* 0 for a build that never finished. */
static int64_t last_used_ns(const project_home *home, const char *name)
{
    char *mark = mark_of(home, name);
    struct stat status = {0};
    stat(mark, &status);
    free(mark);
    return status.st_mtim.tv_sec * INT64_C(1000000000) + status.st_mtim.tv_nsec;
}

/* Gives how many builds there are. `stalest` stays empty where all are in use. */
static int find_stalest(const project_home *home, const strv *in_use, build_name *stalest)
{
    DIR *dir = opendir(home->builds);
    int count = 0;
    int64_t stalest_ns = INT64_MAX;
    for (const struct dirent *entry; dir && (entry = readdir(dir));) {
        if (strchr(entry->d_name, '.'))
            continue;
        count++;
        const int64_t used_ns = last_used_ns(home, entry->d_name);
        if (used_ns < stalest_ns && !strv_has(in_use, entry->d_name)) {
            stalest_ns = used_ns;
            text_copy(stalest->text, sizeof stalest->text, entry->d_name);
        }
    }
    if (dir)
        closedir(dir);
    return count;
}

void builds_trim(const project_home *home, const strv *in_use)
{
    for (;;) {
        build_name stalest = {{0}};
        kb_error err;
        if (find_stalest(home, in_use, &stalest) <= home->project->keep_builds || !stalest.text[0])
            return;
        if (!remove_build(home, stalest.text, &err)) {
            log_warning("%s: cannot remove an old build: %s", home->project->name, err.message);
            return;
        }
    }
}
