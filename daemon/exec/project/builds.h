/* builds.h: what the service keeps of a project, under DATA/projects/NAME:
 *
 *   repository.git       the copy of its repository
 *   builds/COMMIT        a commit, checked out and built
 *   builds/COMMIT-OTHER  the same, with the kbench.json of another commit (harness.h)
 *   builds/COMMIT.built  says that the build is whole; its time is that of the last use
 *   builds/COMMIT.home   its HOME and TMPDIR, which python/startup/build-home fills
 *   builds.sources/      the same for SSH hosts, checked out but not built
 *   cache/MODEL          what Triton and Inductor compiled and tuned
 *   cache/_writers       which commit wrote each file outside its own folders
 *   scratch/             HOME and TMPDIR of confined code, where the usual ones are closed to it
 *   patches/RUN/         all of these again for the head of a patch, until its run ends
 *
 * One thread for each project makes and removes builds; any may open them. */
#pragma once

#include <limits.h>

#include "exec/project/checkout.h"
#include "model/run.h"
#include "util/digest.h"
#include "util/git.h"

typedef struct {
    const config_project *project;
    char folder[PATH_MAX], repository[PATH_MAX], builds[PATH_MAX], cache[PATH_MAX],
        writers[PATH_MAX], scratch[PATH_MAX];
    bool is_patch; /* its code may write nowhere else */
    bool unbuilt;  /* its builds are only checked out */
} project_home;

project_home project_home_of(const config_project *project, const char *data_folder);

/* The same, with the sources that SSH hosts build for themselves in place of its builds. */
project_home project_home_for_ssh_hosts(const project_home *home);

#define PATCHES_FOLDER "patches"
project_home project_home_for_patch(const project_home *home, int64_t run);

/* A digest of the project's settings that affect a build. */
hex_text build_settings_digest(const config_project *project);

/* Makes its folders, and checks that its `user` exists and can be used. */
bool project_home_prepare(const project_home *home, kb_error *err);

git_repo project_home_repo(const project_home *home, const child_watch *watch); /* borrows */

/* Checks out and builds a commit, unless that was done already with the project's present
 * settings. A build that fails is removed. The caller frees each checkout. A failure is
 * ERROR_INVALID where the commit is at fault, and ERROR_UNAVAILABLE where the machine or the
 * network is. */
checkout *build_ensure(const project_home *home, build_source source, const child_watch *watch,
                       kb_error *err);

/* Checks a commit out in a new folder, apart from its build, and does not build it. Failures are as
 * for build_ensure(). build_scratch_close() removes the folder and frees the checkout. */
checkout *build_scratch_open(const project_home *home, build_source source,
                             const child_watch *watch, kb_error *err);
void build_scratch_close(checkout *co);

/* Opens an existing build; ERROR_NOT_FOUND if there is none. */
checkout *build_open(const project_home *home, build_source source, kb_error *err);

/* The name of a build's folder. */
typedef struct {
    char text[NAME_MAX + 1];
} build_name;

build_name build_name_of(build_source source);

/* Removes those used longest ago until `keep_builds` are left, but none that `in_use` names. */
void builds_trim(const project_home *home, const strv *in_use);

/* Gives a folder, or `whole` with all in it, to the project's `user`, if it has one. */
bool project_hand_over(const config_project *project, const char *folder, bool whole,
                       kb_error *err);

/* Removes a folder that the project's code has written in. */
bool project_remove_folder(const config_project *project, const char *folder, kb_error *err);
