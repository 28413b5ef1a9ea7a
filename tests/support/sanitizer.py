"""Lets Python load a build with a sanitizer, whose runtime must be a process's first library."""

import ctypes
import functools
import os
import re
import shlex
import subprocess
import zlib
from pathlib import Path

from .command import BUILD

LIBRARY = BUILD / "lib/kbenchd/libkbench.so"

_FOR_ASAN = {
    # Python never frees much of what it allocates.
    "LSAN_OPTIONS": "detect_leaks=0",
    # Python's own pools have no red zones, and small ctypes arrays would come from them.
    "PYTHONMALLOC": "malloc",
}


@functools.cache
def name() -> str | None:
    """`asan` or `tsan`; None for an ordinary build."""
    found = re.search(rb"__([at]san)_init", LIBRARY.read_bytes())
    return found[1].decode() if found else None


def _runtime() -> str:
    """GCC links a library with it. Clang leaves that to the program."""
    linked = subprocess.check_output(["ldd", LIBRARY], text=True)
    if found := re.search(rf"lib{name()}\S* => (\S+)", linked):
        return found[1]
    question = f"-print-file-name=libclang_rt.{name()}-{os.uname().machine}.so"
    return subprocess.check_output(["clang", question], text=True).strip()


@functools.cache
def python(interpreter: str) -> str:
    """A command that is `interpreter`, and can load what was built."""
    if not name():
        return interpreter
    # The runtime looks for the C++ library only as it starts, and PyTorch throws exceptions.
    preload = f'export LD_PRELOAD={shlex.quote(_runtime())}" libstdc++.so.6 $LD_PRELOAD"'
    settings = _FOR_ASAN if name() == "asan" else {}
    command = ["env", *(f"{key}={value}" for key, value in settings.items()), interpreter]
    path = BUILD / f"python-{zlib.crc32(interpreter.encode()):08x}"
    draft = Path(f"{path}.{os.getpid()}")  # Another worker may be running it.
    draft.write_text(f'#!/bin/sh\n{preload}\nexec {shlex.join(command)} "$@"\n')
    draft.chmod(0o755)
    return str(draft.replace(path))


def is_in_this_process() -> bool:
    return bool(name()) and hasattr(ctypes.CDLL(None), f"__{name()}_init")


def spare_children() -> None:
    """Keeps what python() has set from this process's children, which are checked for leaks."""
    if is_in_this_process():
        for key in (*_FOR_ASAN, "LD_PRELOAD"):
            os.environ.pop(key, None)
