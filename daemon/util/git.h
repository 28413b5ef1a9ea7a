/* git.h: runs the `git` program as the service's own user, for the other git_*.c. A project's
 * repository is reached through a bare copy of its branches and tags that only the service writes.
 * Threads may work on one copy at once, each with its own git_repo, but only one of them may fetch.
 * In those modules a `commit` argument is a full hash that one of them gave. */
#pragma once

#include "base/json.h"
#include "util/child_run.h"
#include "util/strv.h"

typedef struct {
    const char *folder; /* of the copy, absolute; or any work tree, for the functions that read */
    const char *url;    /* as configured */
    child_watch watch;  /* its log gets what git says while fetching and checking out */
    int stall_s;        /* a fetch that receives nothing for so long fails; 0 for GIT_STALL_S */
    const char *const *env; /* more variables for git; may be NULL */
    int max_memory_mib;     /* that git may allocate; 0 for no limit */
} git_repo;

enum { GIT_STALL_S = 60 };

typedef struct {
    char text[65];
} git_hash;

git_repo git_repo_at(const char *folder); /* a work tree, with no log and no interrupt */

typedef struct {
    int timeout_s, max_silence_s;
    bool is_logged;
} git_limits;

enum { GIT_WORK_TIMEOUT_S = 1800, GIT_QUERY_TIMEOUT_S = 300 };
#define GIT_QUERY_LIMITS ((git_limits){.timeout_s = GIT_QUERY_TIMEOUT_S})
#define GIT_WORK_LIMITS ((git_limits){.timeout_s = GIT_WORK_TIMEOUT_S, .is_logged = true})

/* Any command, in `folder` (which may be NULL). The first gives what it printed, which the caller
 * frees; or NULL. `length` may be NULL. The last is for a command with --progress, of which it logs
 * a line now and then. */
char *git_run_in(const git_repo *repo, const char *folder, const char *const *arguments,
                 git_limits limits, size_t *length, kb_error *err);
bool git_act_in(const git_repo *repo, const char *folder, const char *const *arguments,
                git_limits limits, kb_error *err);
bool git_transfer(const git_repo *repo, const char *folder, const char *const *arguments,
                  git_limits limits, kb_error *err);

/* In the repository's folder, with GIT_QUERY_LIMITS. The list is an array of the records that git
 * printed, each ended by `separator`. */
char *git_ask(const git_repo *repo, const char *const *arguments, kb_error *err);
cJSON *git_ask_list(const git_repo *repo, const char *const *arguments, char separator,
                    kb_error *err);

/* In the repository's folder, with GIT_WORK_LIMITS. */
char *git_run(const git_repo *repo, const char *const *arguments, size_t *length, kb_error *err);
bool git_act(const git_repo *repo, const char *const *arguments, kb_error *err);
/* Gives the first line that it printed, and leaves `line` alone on failure. */
bool git_ask_line(const git_repo *repo, const char *const *arguments, char *line, size_t capacity,
                  kb_error *err);
bool git_ask_hash(const git_repo *repo, const char *const *arguments, git_hash *found,
                  kb_error *err);

/* `prefix` and `name` together are any revision, so they must be the user's own: see git_resolve().
 */
bool git_find_commit(const git_repo *repo, const char *prefix, const char *name, git_hash *found);

#define GIT_HEX_DIGITS "0123456789abcdefABCDEF"
#define GIT_SUBMODULE_MODE "160000"

/* Adds the variables that give a new commit its author, committer and date. */
void git_add_identity(strv *env, const char *name, const char *date);

/* Whether the text can name a branch, tag or commit. Expressions such as main~3 cannot. */
bool git_is_plain_ref(const char *ref);
bool git_is_whole_hash(const char *ref);
const char *git_branch_name(const char *ref); /* `ref` without "heads/" or "refs/heads/" */

/* Stands for the branch of a commit that is on none, so that it stays out of the default branch. */
#define GIT_NO_BRANCH "(no branch)"
