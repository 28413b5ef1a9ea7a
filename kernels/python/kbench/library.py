"""libkbench.so, which holds the timer and the checks: see kernels/runner/runner.h."""

import ctypes as c
import functools
import json
import os
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from . import abi
from .errors import Error

VERSION = "0.2.0"
PROTOCOL = 1

Answer = c.CFUNCTYPE(c.c_void_p, c.c_char_p)

# The runner keeps pointers into what was declared, until the process ends.
_declared: list[object] = []


def _candidates() -> Iterator[Path]:
    within = Path("lib/kbenchd/libkbench.so")
    above = Path(__file__).resolve().parent.parent.parent
    yield above / within.name  # the copy of this package that kbenchd supplies
    yield Path(__file__).resolve().parent.parent / "kbenchd" / within  # the wheel
    yield above.parent / "build" / within  # a checkout
    if kbenchd := shutil.which("kbenchd"):
        yield from (folder / within for folder in Path(kbenchd).resolve().parents[:2])


@functools.cache
def load() -> c.CDLL:
    named = os.environ.get("KBENCH_LIBRARY")
    path = named or next((str(path) for path in _candidates() if path.exists()), None)
    if not path:
        raise Error("cannot find libkbench.so: put kbenchd on PATH, or set KBENCH_LIBRARY to it")
    try:
        # The interpreter's own, which under conda is newer than the system's and PyTorch needs.
        c.CDLL("libstdc++.so.6")
        library = c.CDLL(path)
    except OSError as error:
        raise Error(f"cannot load the runner's library: {error}") from None
    library.kb_runner_answer.restype = c.c_char_p
    library.kb_runner_load.restype = c.c_char_p
    library.kb_runner_add.restype = c.c_char_p
    library.kb_runner_operator.restype = c.POINTER(abi.Operator)
    return library


def ask(request: dict[str, Any]) -> dict[str, Any]:
    """One request of the runner's protocol. A refusal is raised."""
    reply: dict[str, Any] = json.loads(load().kb_runner_answer(json.dumps(request).encode()))
    if "error" in reply:
        raise Error(reply["error"])
    return reply


def _raise_any(problem: bytes | None) -> None:
    if problem:
        raise Error(problem.decode(errors="replace"))


def credit(plugin: int) -> None:
    load().kb_runner_credit(plugin)


def load_plugin(path: str) -> None:
    _raise_any(load().kb_runner_load(os.fsencode(path)))


def add(operators: Sequence[abi.Operator], impls: Sequence[abi.Impl]) -> None:
    plugin = abi.Plugin(
        size=c.sizeof(abi.Plugin),
        abi_version=abi.KB_ABI_VERSION,
        operators=(c.POINTER(abi.Operator) * (len(operators) + 1))(*map(c.pointer, operators)),
        impls=(c.POINTER(abi.Impl) * (len(impls) + 1))(*map(c.pointer, impls)),
    )
    _declared.append((plugin, operators, impls))
    _raise_any(load().kb_runner_add(c.byref(plugin)))


def find_operator(name: str) -> abi.Operator:
    found: abi.Operator = load().kb_runner_operator(name.encode())[0]
    return found
