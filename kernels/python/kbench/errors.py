"""Exceptions, and what each means to the runner."""

import ctypes
import sys
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any

from . import abi
from .sticky_error import sticky_error

_OUT_OF_MEMORY_TEXTS = ("CUDA out of memory", "error: out of memory", "can't allocate memory")
_PACKAGE = str(Path(__file__).parent)

MISSING_MODULE_ADVICE = (
    f"install it for {sys.executable},",
    "or choose another interpreter with --python"
    ' (on a service, "python" in the project\'s configuration)',
)


class Error(Exception):
    """A mistake in a declaration or a call, or a measurement that could not be made."""


class Unsupported(Exception):
    """Raise it to have a case skipped as `unsupported`, with this message."""


def status_of(error: BaseException) -> int:
    if isinstance(error, Unsupported):
        return abi.KB_UNSUPPORTED
    # Compilers and tuners wrap the allocator's exception in their own, and keep its text.
    if (
        isinstance(error, MemoryError)
        or type(error).__name__ == "OutOfMemoryError"
        or any(text in str(error) for text in _OUT_OF_MEMORY_TEXTS)
    ):
        return abi.KB_OUT_OF_MEMORY
    return abi.KB_FAILED


def explain(error: BaseException, max_bytes: int) -> str:
    """One line that says what happened, then as much of the traceback's end as fits."""
    summary = str(error).strip().partition("\n")[0][: max_bytes // 4]
    if isinstance(error, Unsupported):
        return summary
    if not isinstance(error, Error):
        summary = f"{type(error).__name__}: {summary}"
    if isinstance(error, ModuleNotFoundError):
        summary += "; " + " ".join(MISSING_MODULE_ADVICE)
    trace = traceback.TracebackException.from_exception(error)
    trace.stack[:] = [
        frame for frame in trace.stack if not frame.filename.startswith((_PACKAGE, "<frozen "))
    ]
    if status_of(error) != abi.KB_FAILED or not (trace.stack or isinstance(error, SyntaxError)):
        return summary
    room = max(max_bytes - len(encode(summary)) - 8, 1)
    details = encode("".join(trace.format()).rstrip())
    cut = "…" if len(details) > room else ""
    return f"{summary}\n{cut}{details[-room:].decode(errors='ignore')}"


def encode(text: str) -> bytes:
    return text.encode(errors="backslashreplace")


# The first exception that was neither a refusal nor a lack of memory, for bench() to raise again.
failures: list[BaseException] = []


def as_step(function: Callable[..., None]) -> Callable[..., int]:
    """Makes `function(call, ...)` fit to be called from C, which no exception may reach."""

    def step(call: Any, *more: Any) -> int:
        try:
            function(call, *more)
        except BaseException as error:
            # The runner knows a CUDA error by its leading name, as kb_cuda_status() gives it.
            fault = sticky_error()
            prefix = f"{fault}: " if fault else ""
            message = encode(prefix + explain(error, call[0].message_capacity - len(prefix)))
            message = message[: call[0].message_capacity - 1] + b"\0"
            ctypes.memmove(call[0].message, message, len(message))
            status = abi.KB_FAILED if fault else status_of(error)
            if status == abi.KB_FAILED and not failures:
                failures.append(error)
            return status
        return abi.KB_OK

    return step
