"""The operator, impl and params of a timed call. None of them may depend on a line number, on the
other calls, or on what was measured, or the case's series would not last."""

import argparse
import contextlib
import dataclasses
import dis
import enum
import functools
import inspect
import math
import os
import re
import sys
from collections.abc import Iterator, Mapping
from types import FrameType
from typing import Any

from .bench import identity
from .callers import Caller, callers

_IMPL = re.compile(r"(.*_)?(provider|impl|implementation|backend)(_name|_str)?", re.IGNORECASE)
# Private names, and what was measured.
_NO_PARAM = re.compile(
    r"\W.*|_.*|(.*_)?(ms|us|times?|timings?|latency|latencies|elapsed|speedup|results?)",
    re.IGNORECASE,
)
# Arguments about measuring and reporting do not describe the work, so they are params only if a
# loop sweeps them.
_OPTION = re.compile(
    r"(.*_)?(warmups?|reps?|repeats?|iters|iterations|trials|runs|quantiles|verbose|debug|quiet"
    r"|overwrite|path|dir|file|filename|csv|unit|device)|.*_label"
    r"|(warmup|print|show|save|plot|metric)(_.*)?",
    re.IGNORECASE,
)
_FUNCTION_ARGUMENTS = ("fn", "f", "func", "function")
_GENERIC = re.compile(
    r"<.*|_*(main|f|fn|func|call|__call__|wrapper|timeit|measure|(do_|run_)?bench(mark)?s?|run)_*"
)
_MAX_TEXT, _MAX_ITEMS, _MAX_DEPTH = 100, 16, 3


@dataclasses.dataclass
class Naming:
    """What is known of the calls made inside some block."""

    operator: str | None = None
    impl: str | None = None
    params: dict[str, object] | None = None
    statement: str | None = None  # the impl, if it calls nothing that has a name


@dataclasses.dataclass
class _Point:
    frame: FrameType
    function: str
    arguments: Mapping[str, object]
    line_arg: str | None


_labels = [Naming()]
_points: list[_Point] = []
_digits_of_times: set[str] = set()


@contextlib.contextmanager
def label(
    name: str | None = None,
    params: Mapping[str, object] | None = None,
    *,
    impl: str | None = None,
    **more_params: object,
) -> Iterator[None]:
    """Names the calls that are timed inside the `with`. What it leaves out is inferred as usual."""
    outer = _labels[-1]
    given = identity(name or "any", impl or "any", {**(params or {}), **more_params})["params"]
    merged = (outer.params or {}) | given if given or params is not None else outer.params
    _labels.append(Naming(name or outer.operator, impl or outer.impl, merged))
    try:
        yield
    finally:
        _labels.pop()


def call_at_point(function: Any, line_arg: str | None, args: Any, kwargs: dict[str, Any]) -> Any:
    """Calls the function that perf_report decorated, whose keywords then name what it times."""
    _points.append(_Point(sys._getframe(), getattr(function, "__name__", "fn"), kwargs, line_arg))
    try:
        return function(*args, **kwargs)
    finally:
        _points.pop()


def _digits(number: float) -> str:
    """The same in any unit."""
    return f"{number:.8e}".partition("e")[0]


def note_times(*times: float) -> None:
    """A script may pass a time on to a later call, say as the base of a speed-up."""
    _digits_of_times.update(map(_digits, times))


def _may_be_measured(value: object) -> bool:
    """True for a time that a helper returned to the script, and for a float with more digits than
    anyone types. A round number such as 0.1 counts as a setting, even if it equals a time by
    chance."""
    if not isinstance(value, float) or (value.is_integer() and value >= 1e9):  # a count of flops
        return False
    is_time = _digits(value) in _digits_of_times and float(f"{value:.2g}") != value
    return is_time or float(f"{value:.9g}") != value


def _function_name(value: Any) -> str | None:
    name = value.__name__ if inspect.isroutine(value) or inspect.isclass(value) else None
    return None if not name or _GENERIC.fullmatch(name) else name


def _plain(value: Any, lists: bool) -> object:
    """None unless it is a small value that reads the same in every process."""
    if isinstance(value, enum.Enum):
        return value.name
    if type(value).__name__ == "dtype":
        return str(value).removeprefix("torch.")
    if type(value).__module__ == "numpy" and getattr(value, "shape", None) == ():
        value = value.item()
    if isinstance(value, str):
        fits = 0 < len(value) <= _MAX_TEXT and value.isprintable() and not os.path.isabs(value)
        return value if fits else None
    if isinstance(value, float):
        return value if math.isfinite(value) else str(value)
    if isinstance(value, int):
        return value if abs(value) <= 2**53 else str(value)
    if lists and isinstance(value, tuple | list) and 0 < len(value) <= _MAX_ITEMS:
        items = [_plain(item, lists=not isinstance(item, list)) for item in value]
        return None if None in items else items
    return None


def _fields(value: Any) -> Mapping[Any, object]:
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {each.name: getattr(value, each.name, None) for each in dataclasses.fields(value)}
    if isinstance(value, tuple) and hasattr(value, "_fields"):
        return dict(zip(value._fields, value, strict=True))
    if isinstance(value, argparse.Namespace) or type(value).__name__ == "SimpleNamespace":
        return dict(vars(value))
    return value if isinstance(value, dict) else {}


def _put(params: dict[str, object], name: str, plain: object) -> None:
    while params.setdefault(name, plain) != plain:
        name = f"outer_{name}"


def _add(params: dict[str, object], values: Mapping[Any, object], lists: bool, depth: int) -> None:
    for name, value in values.items():
        if not isinstance(name, str) or not name:
            continue
        if _NO_PARAM.fullmatch(name) or _OPTION.fullmatch(name):
            continue
        if fields := _fields(value):
            if depth < _MAX_DEPTH:
                _add(params, fields, lists, depth + 1)
        elif (plain := _plain(value, lists)) is not None and not _may_be_measured(plain):
            _put(params, name, plain)


def _axis_value(name: str, value: object) -> object:
    """A swept function counts by its name, except the `fn` that is timed."""
    plain = _plain(value, lists=True)
    return _function_name(value) if plain is None and name not in _FUNCTION_ARGUMENTS else plain


def _add_loop_variables(params: dict[str, object], caller: Caller) -> None:
    for name, value in caller.loop_variables.items():
        if _fields(value):
            _add(params, {name: value}, lists=True, depth=0)
        elif (plain := _axis_value(name, value)) is not None and not _NO_PARAM.fullmatch(name):
            _put(params, name, plain)


def _params_of(stack: list[Caller]) -> dict[str, object]:
    """In a function with a loop and in its callers, list and dict arguments are left out. They hold
    what the loop sweeps, and adding a size to them must not rename the other cases."""
    params: dict[str, object] = {}
    swept = False
    for caller in stack:
        _add_loop_variables(params, caller)
        swept |= bool(caller.loop_variables)
        arguments = caller.arguments
        if swept:
            arguments = {name: each for name, each in arguments.items() if type(each) is not dict}
        _add(params, arguments, lists=not swept, depth=0)
    return params


def _first_use(function: Any) -> tuple[object, list[str]]:
    """In `lambda: a.b.c(x)`, the value of `a` and the names a, b and c."""
    names: list[str] = []
    instructions = list(dis.get_instructions(function))
    if not any(each.opname.startswith("CALL") for each in instructions):
        return None, names
    for each in instructions:
        if each.opname in (
            ("LOAD_ATTR", "LOAD_METHOD")
            if names
            else ("LOAD_GLOBAL", "LOAD_DEREF", "LOAD_NAME", "LOAD_FAST", "LOAD_FAST_BORROW")
        ):
            names.append(each.argval)
        elif names:
            break
    known = {}
    with contextlib.suppress(ValueError):  # a variable that is not set yet
        known = dict(inspect.getclosurevars(function).nonlocals)
    known |= {name: p.default for name, p in inspect.signature(function).parameters.items()}
    return (known.get(names[0], function.__globals__.get(names[0])) if names else None), names


def _name_of(timed: Any, depth: int = 0) -> str | None:
    """What a function is called or, where that says nothing, the first thing that it calls."""
    while isinstance(timed, functools.partial):
        timed = timed.func
    name = getattr(timed, "__name__", type(timed).__name__)
    if not isinstance(name, str) or not _GENERIC.fullmatch(name):
        return str(name)
    timed = inspect.unwrap(timed)
    if not inspect.isfunction(timed) or depth == _MAX_DEPTH:
        return None
    value, names = _first_use(timed)
    if inspect.ismodule(value):
        return ".".join([value.__name__, *names[1:]])
    if len(names) > 1:
        return names[-1]
    return _name_of(value, depth + 1) if callable(value) and value is not inspect._empty else None


def _benchmark_function(stack: list[Caller]) -> str | None:
    """The script's innermost function, other than those that time whatever they are given."""
    for caller in stack:
        times_anything = any(map(callable, caller.arguments.values()))
        if caller.in_script and not times_anything and not caller.function.startswith("<"):
            return caller.function
    return None


def _handed_to_harness(stack: list[Caller]) -> str | None:
    """A harness such as `time_backward(fn, x)` times its own wrapper, whose name says nothing of
    `fn`."""
    name = None
    for caller in stack:
        handed = [caller.arguments.get(each) for each in _FUNCTION_ARGUMENTS]
        if (function := next(filter(callable, handed), None)) is None:
            break
        name = _name_of(function) or name
    return name


def name_call(script: str, timed: object, hints: Naming) -> dict[str, Any]:
    """`hints` is what the helper's own arguments say."""
    point = _points[-1] if _points else None
    stack = callers(point.frame if point else None)
    function = point.function if point else _benchmark_function(stack)
    function = None if not function or _GENERIC.fullmatch(function) else function
    params: dict[str, object] = {}
    if point:
        # These are params whatever their names.
        plain = {name: _axis_value(name, value) for name, value in point.arguments.items()}
        params = {name: value for name, value in plain.items() if value is not None}
        _add(params, point.arguments, lists=True, depth=0)
        for caller in stack:
            _add_loop_variables(params, caller)
    else:
        params = _params_of(stack)
    params |= hints.params or {}

    texts = [name for name, value in params.items() if isinstance(value, str)]
    line = [point.line_arg] if point and point.line_arg in texts else []
    impl_key = next(iter([*filter(_IMPL.fullmatch, texts), *line]), None)
    impl = str(params.pop(impl_key)) if impl_key else hints.impl
    params = {k: v for k, v in params.items() if not (v == impl and _IMPL.fullmatch(k))}
    if impl_key and hints.impl and hints.impl != impl:
        params["description"] = hints.impl
    operator = f"{script}.{function}" if impl and function else script
    if not impl:
        called = _name_of(timed)
        impl = _handed_to_harness(stack) or called
        if called and called != impl:
            params["timed"] = called
        looped = {k: v for caller in stack for k, v in caller.loop_variables.items()}
        params = {k: v for k, v in params.items() if not (v == impl and callable(looped.get(k)))}
    given = _labels[-1]
    return identity(
        given.operator or operator,
        given.impl or impl or hints.statement or function or "default",
        dict(sorted((params if given.params is None else given.params).items())),
    )
