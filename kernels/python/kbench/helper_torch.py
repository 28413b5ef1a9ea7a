"""torch.utils.benchmark.Timer: timeit, blocked_autorange and adaptive_autorange."""

import functools
import statistics
import textwrap
from types import FunctionType
from typing import Any

from . import framework
from .call_names import Naming
from .timed_call import take_over, time_call

MODULE = "torch.utils.benchmark.utils.timer"


def _as_function(statement: str, names: dict[str, Any]) -> FunctionType:
    """An expression's value is returned, so that it is checked."""
    try:
        return FunctionType(compile(statement, "<timeit-src>", "eval"), names)
    except SyntaxError:
        return FunctionType(compile(statement, "<timeit-src>", "exec"), names)


def _answer(common: Any, timer: Any, given: dict[str, Any]) -> Any:
    if not hasattr(timer._timer, "inner"):  # The statement is C++.
        return None
    task, names = timer._task_spec, dict(timer._timer.inner.__globals__)
    labels = {"label": task.label, "sub_label": task.sub_label, "env": task.env}
    # Many scripts pass the process's own number, which depends on the machine.
    if task.num_threads not in (1, framework.torch().get_num_threads()):
        labels["num_threads"] = task.num_threads
    hints = Naming(
        impl=task.description,
        params={k: v for k, v in labels.items() if v},
        statement=textwrap.shorten(task.stmt, 100),
    )
    with common.set_torch_threads(task.num_threads):
        times_ms = time_call(
            _as_function(task.stmt, names),
            cache="warm",
            hints=hints,
            setup=_as_function(task.setup, names),
        )
    if times_ms is None:
        return None
    number = given.get("number", 1)
    times_ms = [statistics.median(times_ms)] if "number" in given else times_ms
    times_s = [number * ms / 1e3 for ms in times_ms]
    for time_s in times_s if given.get("callback") else ():
        given["callback"](number, time_s)
    return common.Measurement(number_per_run=number, raw_times=times_s, task_spec=task)


def patch(module: Any) -> None:
    for name in ("timeit", "blocked_autorange", "adaptive_autorange"):
        take_over(module.Timer, name, functools.partial(_answer, module.common))
