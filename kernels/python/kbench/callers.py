"""The functions on the stack of a timed call: their arguments, and the loops that they are in."""

import ast
import functools
import inspect
import linecache
import os
import re
import sys
import sysconfig
from collections.abc import Iterator
from dataclasses import dataclass
from types import FrameType

from . import script

_NOT_THE_USERS = (os.path.dirname(__file__) + os.sep, sysconfig.get_path("stdlib") + os.sep, "<")
_INSTALLED = re.compile(r"/(site|dist)-packages/")
_HELPER_PACKAGES = ("triton", "torch", "flashinfer")
_TUNER = re.compile(r"(?i:auto_?tun(?!ed)|tuner)|(^|[._])tun(e|ing)($|[._])")
_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)


@dataclass
class Caller:
    function: str
    in_script: bool  # defined in the file that Python was started with
    arguments: dict[str, object]
    loop_variables: dict[str, object]


def _frames() -> Iterator[FrameType]:
    frame: FrameType | None = sys._getframe(1)
    while frame:
        yield frame
        frame = frame.f_back


def _module_of(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__"))


@functools.cache
def _say_left_alone(function: str) -> None:
    script.say(f"by its name, {function} is an autotuner, so the calls that it makes are not cases")


def called_by_tuner() -> bool:
    """Libraries time their own candidates with the same helpers."""
    frames = [frame for frame in _frames() if _module_of(frame).partition(".")[0] != "kbench"]
    caller = _module_of(frames[0]).split(".") if frames else [""]
    if caller[0] in _HELPER_PACKAGES and "testing" not in caller:
        return True
    for frame in frames:
        owner, _, function = getattr(frame.f_code, "co_qualname", frame.f_code.co_name).rpartition(
            "."
        )
        names = (_module_of(frame), owner, function)
        if any(_TUNER.search(name) and "bench" not in name.lower() for name in names):
            if names[0] == "__main__":
                _say_left_alone(f"{owner}.{function}".lstrip("."))
            return True
    return False


def _variables_of(target: ast.expr, source: ast.expr) -> list[str]:
    """Without the index of enumerate(), which moves when an item is added."""
    counted = isinstance(source, ast.Call) and getattr(source.func, "id", None) == "enumerate"
    parts = target.elts[1:] if counted and isinstance(target, ast.Tuple) else [target]
    return [node.id for part in parts for node in ast.walk(part) if isinstance(node, ast.Name)]


def _items_picked(loop: ast.For) -> list[str]:
    """In `for i in range(len(shapes)): m, n = shapes[i]`, m and n, since i moves like an index."""
    if not ast.unparse(loop.iter).startswith("range(len("):
        return []
    return [
        name
        for each in loop.body
        if isinstance(each, ast.Assign)
        and isinstance(each.value, ast.Subscript)
        and ast.unparse(each.value.slice) == ast.unparse(loop.target)
        for name in _variables_of(each.targets[0], each.value)
    ]


@functools.cache
def _loops_in(file: str) -> list[tuple[range, list[str]]]:
    """The lines and the variables of each."""
    loops = []
    for node in ast.walk(ast.parse("".join(linecache.getlines(file)))):
        if isinstance(node, ast.For):
            lines = range(node.body[0].lineno, (node.body[-1].end_lineno or 0) + 1)
            loops.append((lines, _items_picked(node) or _variables_of(node.target, node.iter)))
        elif isinstance(node, _COMPREHENSIONS):
            lines = range(node.lineno, (node.end_lineno or 0) + 1)
            loops += [(lines, _variables_of(each.target, each.iter)) for each in node.generators]
    return loops


def _describe(frame: FrameType) -> Caller:
    code, values = frame.f_code, frame.f_locals
    names, more, keywords = inspect.getargs(code)
    looped = [
        name
        for lines, variables in _loops_in(code.co_filename)
        if frame.f_lineno in lines
        for name in variables
    ]
    caller = Caller(
        code.co_name,
        _module_of(frame) == "__main__",
        {name: values[name] for name in (*names, more, keywords) if name and name in values},
        {name: values[name] for name in looped if name in values},
    )
    # Before Python 3.13 this is a copy that stays with the frame, and would keep its tensors alive.
    is_copy = type(values) is dict and code.co_flags & inspect.CO_OPTIMIZED
    if is_copy and "locals" not in code.co_names:
        values.clear()
    return caller


def callers(up_to: FrameType | None = None) -> list[Caller]:
    """The user's own, innermost first."""
    found = []
    for frame in _frames():
        if frame is up_to:
            break
        file = frame.f_code.co_filename
        is_library = file.startswith(_NOT_THE_USERS) or _INSTALLED.search(file)
        if not is_library or _module_of(frame) == "__main__":
            found.append(_describe(frame))
    return found
