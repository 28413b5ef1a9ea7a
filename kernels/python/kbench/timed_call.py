"""One call of a timing helper, as a case."""

import contextlib
import functools
import inspect
import itertools
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from . import call_outputs, framework, interrupts, script, seeds
from .bench import measure, publish
from .call_names import Naming, name_call, note_times
from .callers import called_by_tuner
from .declare import Output, Tolerance
from .errors import Error
from .guest_device import device_and_timing
from .subject import Subject

# Placeholder times for calls that are not timed. They are finite and positive, so that any
# arithmetic works, and too slow to be mistaken for measurements. No two are equal, since a script
# may divide by a difference of two times.
_placeholders_ms = itertools.count(9999.0, 9999.0)

_NO_GPU_WORK = "launched no kernel"

_timing: list[object] = []  # not empty during a call
after_each_call: list[Callable[[], None]] = []


class _Call(Subject):
    def __init__(self, fn: Callable[[], object], grad_to_none: Iterable[Any] | None) -> None:
        super().__init__(fn, (), ())
        self.leaves = list(() if grad_to_none is None else grad_to_none)
        self.nan_message: str | None = None
        self.sketches: list[Any] = []

    def restore(self) -> None:
        for leaf in self.leaves:
            leaf.grad = None

    def declare_outputs(self, reference: object, tolerance: Tolerance | None) -> dict[str, Output]:
        """Only the first call is checked. Later ones may work on what it overwrote."""
        self.restore()
        returned = interrupts.call(self.fn)
        gradients = [leaf.grad for leaf in self.leaves]
        sketch = script.ORDERS.get("sketch_outputs", False)
        self.nan_message, self.sketches = call_outputs.check(returned, gradients, sketch)
        return {}

    def release(self) -> None:
        """The last gradients stay, as Triton leaves them."""
        self.leaves = []
        super().release()


@contextlib.contextmanager
def _inside_call() -> Iterator[None]:
    _timing.append(True)
    try:
        yield
    finally:
        _timing.pop()


def _answered(times_ms: list[float]) -> list[float]:
    note_times(times_ms[0], times_ms[len(times_ms) // 2])
    return times_ms


def _placeholder() -> list[float]:
    return _answered([next(_placeholders_ms)] * 21)


def _time(subject: _Call, result: dict[str, Any], settings: dict[str, Any]) -> list[float] | None:
    result |= device_and_timing(settings)
    with _inside_call(), script.logging_attempt(result):
        outcome, cause = measure(subject, settings)
    result |= outcome
    if result.get("reason") == "timer" and _NO_GPU_WORK in result["message"]:
        message = "the call gives the GPU no work, so it was left to the script's own timer"
        publish(result | {"status": "skipped", "reason": "unsupported", "message": message})
        return None
    if result["status"] == "measured" and subject.nan_message:
        result |= {"verdict": "nonfinite", "message": subject.nan_message}
    if subject.sketches:
        result["call"]["outputs"] = subject.sketches
    publish(result)
    if result["status"] == "error":
        raise cause or Error(result["message"])
    if result["status"] == "skipped":
        framework.release_cached_blocks()
        # A command's own file is read as results, so no placeholder may get into it.
        return _placeholder() if script.ORDERS else None
    return _answered([ns / 1e6 for ns in result["quantiles_ns"]])


def time_call(
    fn: Callable[[], object],
    *,
    graph: bool = False,
    cache: str = "cold",
    grad_to_none: Iterable[Any] | None = None,
    hints: Naming | None = None,
    setup: Callable[[], object] = lambda: None,
) -> list[float] | None:
    """Evenly spaced quantiles in ms, from the least to the most. None for a call that is left to
    the helper itself."""
    if _timing or called_by_tuner():
        return None
    case = name_call(script.name(), fn, hints or Naming())
    call = script.enter_call(case)
    settings = {"graph": graph, "cache": cache}
    fields = script.choose(case, call, settings)
    try:
        if fields is None:
            return _placeholder()
        setup()
        fields |= {"call": {"id": call}} if script.ORDERS else {}
        times_ms = _time(_Call(fn, grad_to_none), case | fields, settings)
    finally:
        if script.ORDERS:
            seeds.reset(call)
    for action in after_each_call:
        action()
    return times_ms


def take_over(owner: Any, name: str, answer: Callable[[Any, dict[str, Any]], Any]) -> None:
    """Replaces a helper, if this version has it. `answer` gets its first argument and all of them
    by name, and gives None to leave the call to the helper."""
    if not (original := getattr(owner, name, None)):
        return
    signature = inspect.signature(original)

    @functools.wraps(original)
    def helper(*args: Any, **kwargs: Any) -> Any:
        bound = signature.bind(*args, **kwargs)
        bound.apply_defaults()
        answered = answer(args[0] if args else kwargs["fn"], bound.arguments | kwargs)
        if answered is not None:
            return answered
        with _inside_call():  # One helper may pass the call on to another.
            return original(*args, **kwargs)

    setattr(owner, name, helper)
