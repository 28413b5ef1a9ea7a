"""Takes over the timing helpers, in every Python that a `script` benchmark starts."""

import atexit
import contextlib
import os
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from types import TracebackType

import kbench_hooks
import kbench_imports

from . import helper_flashinfer, helper_torch, helper_triton, script, seeds, timed_call
from .errors import MISSING_MODULE_ADVICE

_HELPERS = (helper_triton, helper_flashinfer, helper_torch)
_MAX_FILES_NAMED = 5


def _warn_of_tracked_files(folder: str, since_ns: int) -> None:
    command = ["git", "-c", "safe.directory=*", "-C", folder, "ls-files", "-z", "--", ":/"]
    changed = []
    with contextlib.suppress(OSError):  # Without git, nothing is tracked.
        for name in subprocess.run(command, capture_output=True, check=False).stdout.split(b"\0"):
            path = os.path.normpath(os.path.join(folder, os.fsdecode(name)))
            if os.path.isfile(path) and os.stat(path).st_mtime_ns > since_ns:
                changed.append(os.path.relpath(path))
    if changed:
        more = " and more" if len(changed) > _MAX_FILES_NAMED else ""
        script.say(
            f"warning: the script changed {', '.join(changed[:_MAX_FILES_NAMED])}{more}, which git "
            "tracks. Any times there are kbenchd's or placeholders: check before you commit."
        )


def _warn_of_unmatched_rules() -> None:
    """Rule 0 holds the benchmark's own settings and matches any call. If it is unmatched, there
    were no calls."""
    if not script.ORDERS["from_pattern"] and 0 not in script.unmatched_rules:
        for index in sorted(script.unmatched_rules):
            when = script.ORDERS["rules"][index]["when"]
            script.say(f"warning: the rule for {when} matched no call of {script.name()}")


def _stop_after_last_awaited_call(script_pid: int) -> None:
    """Exits once all wanted calls are timed, since the rest of the script would only save
    placeholder times. It uses os._exit(), because the script could catch an exception. A forked
    worker goes on, since its parent waits for its answer."""
    if script.awaited_calls or os.getpid() != script_pid:
        return
    if guard := kbench_imports.install():
        guard.check_loaded()
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(0)


def _advise_after_traceback(
    print_traceback: Callable[..., object],
    kind: type[BaseException],
    error: BaseException,
    trace: TracebackType | None,
) -> None:
    print_traceback(kind, error, trace)
    if isinstance(error, ModuleNotFoundError):
        # On two lines, because a result quotes only the start of each.
        script.say(f"{error.name or 'a module'} is missing: " + "\n".join(MISSING_MODULE_ADVICE))


def install() -> None:
    for helper in _HELPERS:
        kbench_hooks.after_import(helper.MODULE, helper.patch)
    for name in seeds.MODULES:
        kbench_hooks.after_import(name, lambda module: seeds.reset(modules=(module.__name__,)))
    # The rest is for the script's own process, and not for its launcher or its children.
    file = script.ORDERS["file"]
    if sys.orig_argv[1:2] != [file] or "KBENCH_SCRIPT_STARTED" in os.environ:
        return
    os.environ["KBENCH_SCRIPT_STARTED"] = "1"
    atexit.register(_warn_of_tracked_files, os.path.dirname(os.path.abspath(file)), time.time_ns())
    atexit.register(_warn_of_unmatched_rules)
    sys.excepthook = partial(_advise_after_traceback, sys.excepthook)
    if script.awaited_calls:
        timed_call.after_each_call.append(partial(_stop_after_last_awaited_call, os.getpid()))
