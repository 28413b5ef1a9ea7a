/* python_env.h: the variables that make any Python import kbench and the checkout's own code.
 * kernels/python/kbench_imports.py acts on them. */
#pragma once

#include "device/remote.h"
#include "exec/runner/code.h"
#include "util/strv.h"

/* Sets them in `env`, for a process that runs on `far`, or here if that is NULL. A PYTHONPATH in
 * `code->env` is kept, after ours. */
void python_env_add(const runner_code *code, const remote *far, strv *env);

/* For a commit's build, adds the wrapper that gives it its own HOME and TMPDIR, and so its own JIT
 * caches. It goes after the launchers, which need the usual home and may lead to another one. */
void python_env_add_home(const runner_code *code, const remote *far, strv *argv);

/* Adds the wrapper that goes before a script's command. It looks the program up in the script's
 * PATH, and in a checkout it restores our part of a PYTHONPATH that a launcher or the script
 * replaces. */
void python_env_add_starter(bool with_startup, const remote *far, strv *argv);

/* Appends our own PYTHONPATH to the one in `env`, so that a script finds what it does in a shell.
 */
void python_env_inherit_path(strv *env);
