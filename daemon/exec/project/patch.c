#include "exec/project/patch.h"

#include <dirent.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/links.h"
#include "model/run.h"
#include "util/git_patch.h"
#include "util/log.h"
#include "util/paths.h"

enum { COPY_TIMEOUT_S = 60 };

/* Tools must be able to write to these caches, so they are new empty folders instead of links. */
static const char *const HOME_CACHES[] = {".cache", ".ccache", ".cupy", ".nv", ".triton"};

/* Without a `user`, the supervisor adds links to the entries of the service's own home. */
static bool make_home(const project_home *home, const project_home *shared, kb_error *err)
{
    const char *user = home->project->user;
    char *own = text_format("%s/%s", home->scratch, user ? SEALED_USER_HOME : "home"),
         *usual = text_format("%s/home", shared->scratch);
    child_account account;
    bool ok = !user || child_find_user(user, &account, err);
    for (size_t i = 0; ok && i < COUNT_OF(HOME_CACHES); i++) {
        char *folder = text_format("%s/%s", own, HOME_CACHES[i]);
        ok = paths_make_folder(folder, err);
        free(folder);
    }
    if (ok)
        links_to_entries(user ? account.home : usual, own);
    free(usual);
    free(own);
    return ok && project_hand_over(home->project, home->scratch, true, err);
}

bool patch_prepare(const project_home *home, const project_home *shared, const char *base,
                   const char *diff, const char *author, const child_watch *watch, git_hash *commit,
                   kb_error *err)
{
    const git_repo repo = project_home_repo(home, watch);
    return project_remove_folder(home->project, home->folder, err) &&
           project_home_prepare(home, err) && make_home(home, shared, err) &&
           git_patch_commit(&repo, shared->repository, base, diff, MAX_PATCH_BYTES, author, commit,
                            err);
}

void patch_copy_cache(const checkout *head, const char *from, const char *to,
                      const child_watch *watch)
{
    if (access(from, F_OK) != 0 || access(to, F_OK) == 0)
        return;
    /* Confined, since the patch's build may have put a link at `to`. */
    const child_options how = {.argv = STRV("cp", "-RT", "--reflink=auto", "--", from, to),
                               .directory = "/",
                               .user = head->project->user,
                               .confinement = head->confinement};
    kb_error err;
    if (child_run("cp", &how, COPY_TIMEOUT_S, watch, NULL, &err).outcome != CHILD_SUCCEEDED)
        child_watch_note(watch, "the patch may have to compile and tune again: %s", err.message);
}

void patches_trim(const project_home *shared, bool (*has_ended)(void *context, int64_t run),
                  void *context)
{
    char *parent = text_format("%s/" PATCHES_FOLDER, shared->folder);
    DIR *dir = opendir(parent);
    for (const struct dirent *entry; dir && (entry = readdir(dir));) {
        if (entry->d_name[0] == '.' || !has_ended(context, strtoll(entry->d_name, NULL, 10)))
            continue;
        char *folder = text_format("%s/%s", parent, entry->d_name);
        kb_error err;
        if (!project_remove_folder(shared->project, folder, &err))
            log_warning("%s: cannot remove a patch: %s", shared->project->name, err.message);
        free(folder);
    }
    if (dir)
        closedir(dir);
    free(parent);
}
