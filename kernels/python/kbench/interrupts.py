"""Ctrl-C during a measurement in the script's own process.

Python raises KeyboardInterrupt wherever it next runs. That may be half-way through putting a tensor
back, between two requests to the runner, or on entry to a step, where ctypes drops the exception
and gives the runner an arbitrary status. So it is raised only where the script's code runs."""

import contextlib
import signal
import threading
import traceback
from collections.abc import Callable, Iterator
from types import CodeType, FrameType
from typing import TypeVar

Function = TypeVar("Function", bound=Callable[..., object])

_interruptible: set[CodeType] = set()
_pending: list[None] = []


def interruptible(function: Function) -> Function:
    """Marks it without wrapping it, since it may be timed."""
    _interruptible.add(function.__code__)
    return function


def raise_pending() -> None:
    if _pending:
        _pending.clear()
        raise KeyboardInterrupt


@interruptible
def call(function: Callable[[], object]) -> object:
    raise_pending()
    return function()


def _handle(_: int, frame: FrameType | None) -> None:
    _pending.append(None)
    if any(each.f_code in _interruptible for each, _ in traceback.walk_stack(frame)):
        raise_pending()


@contextlib.contextmanager
def deferred() -> Iterator[None]:
    """A handler of the script's own stays in place."""
    is_main = threading.current_thread() is threading.main_thread()
    if not is_main or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
        yield
        return
    signal.signal(signal.SIGINT, _handle)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, signal.default_int_handler)
        raise_pending()
