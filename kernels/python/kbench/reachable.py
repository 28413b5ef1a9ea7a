"""What a function can reach through its closure, its globals and their attributes."""

import collections
import ctypes
import dataclasses
import dis
import functools
import gc
import inspect
import itertools
import sys
import sysconfig
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from types import (
    BuiltinFunctionType,
    CodeType,
    FrameType,
    FunctionType,
    MethodType,
    ModuleType,
    SimpleNamespace,
)
from typing import Any

from . import arrays, framework

_MAX_OBJECTS = 100_000
_MAX_PARTS = 5000  # of one object, so that a long list does not hide the rest
_LIBRARIES = (sysconfig.get_path("stdlib"), str(Path(__file__).parent), "<frozen ")
_STORES_TO_VARIABLES = ("STORE_GLOBAL", "STORE_DEREF")
_STORING_CALLS = frozenset(("register_buffer", "setattr", "setdefault"))
_C_FUNCTION = type(ctypes.memmove).__mro__[1]  # the base of every ctypes function
_CACHED_FUNCTION = type(functools.cache(id))


def _codes_in(code: CodeType) -> Iterator[CodeType]:
    yield code
    for each in code.co_consts:
        if isinstance(each, CodeType):
            yield from _codes_in(each)


def _is_installed(filename: str) -> bool:
    return filename.startswith(_LIBRARIES) or "-packages/" in filename


def _file_of(module: object) -> str:
    return str(vars(module).get("__file__") or "") if issubclass(type(module), ModuleType) else ""


def _module_name(kind: type) -> str:
    return str(getattr(kind, "__module__", ""))


def _is_own_function(value: Any) -> bool:
    return type(value) is FunctionType and not _is_installed(value.__code__.co_filename)


def _is_own_class(kind: type) -> bool:
    """Its module has no file in a notebook, or where the script loaded it by path."""
    source = _file_of(sys.modules.get(_module_name(kind)))
    return not _is_installed(source) if source else any(map(_is_own_function, vars(kind).values()))


def _is_array(value: object) -> bool:
    return hasattr(type(value), "__dlpack__")


def _is_lambda(function: FunctionType) -> bool:
    """It has no statement with which to store anything."""
    return function.__code__.co_name == "<lambda>"


def _attributes(value: object) -> Mapping[str, object]:
    kind = type(value)
    is_plain = issubclass(kind, FunctionType | ModuleType | SimpleNamespace | type)
    is_open = is_plain or _is_array(value) or _is_own_class(kind)
    return getattr(value, "__dict__", {}) if is_open else {}


def _is_native(value: Any) -> bool:
    """Compiled code of the user's own, whose static variables cannot be seen."""
    kind, ops = type(value), framework.torch()._ops
    if issubclass(kind, ops.OpOverloadPacket | ops.OpOverload):
        return not str(value).startswith("aten.")
    if kind is BuiltinFunctionType:
        value = sys.modules.get(value.__module__ or "")
    is_extension = _file_of(value).endswith(".so") and not _is_installed(_file_of(value))
    return is_extension or issubclass(kind, ctypes.CDLL | _C_FUNCTION)


def _names_in(function: FunctionType) -> list[str]:
    return [name for code in _codes_in(function.__code__) for name in code.co_names]


def _variables(function: FunctionType, with_globals: bool) -> dict[str, object]:
    """Defaults are named by their position. A global may be a module that the function imports."""
    names = _names_in(function) if with_globals else []
    found = {name: function.__globals__.get(name, sys.modules.get(name)) for name in names}
    cells = zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)
    found |= {name: value for name, cell in cells for value in gc.get_referents(cell)}
    found |= {str(place): value for place, value in enumerate(function.__defaults__ or ())}
    return found | (function.__kwdefaults__ or {})


def _assigned_by(function: FunctionType, *opnames: str) -> set[str]:
    steps = (step for code in _codes_in(function.__code__) for step in dis.get_instructions(code))
    return {step.argval for step in steps if step.opname in opnames}


def _used_by(function: FunctionType) -> Iterator[object]:
    """A library's globals hold none of the script's tensors, and lead to most of the process."""
    yield function.__dict__
    variables = _variables(function, _is_own_function(function))

    def attributes(value: object) -> Iterable[object]:
        is_module = issubclass(type(value), ModuleType)
        return (vars(value).get(name) for name in variables if is_module)

    yield from _walk(variables.values(), attributes)


def _parts_of(value: Any) -> Iterator[object]:
    kind = type(value)
    if kind is FunctionType:
        yield from _used_by(value)
    elif issubclass(kind, type):
        yield from (*vars(value).values(), *value.__bases__) if _is_own_class(value) else ()
    elif issubclass(kind, framework.torch().Tensor):
        yield _attributes(value)
    elif not issubclass(kind, ModuleType | FrameType):
        yield from (*gc.get_referents(value), kind)


def _own_parts_of(value: object) -> Iterable[object]:
    """It stops at a library's objects, such as a Triton kernel with its launcher and timings."""
    kind = type(value)
    is_standard = _module_name(kind).partition(".")[0] in sys.stdlib_module_names
    is_open = is_standard or issubclass(kind, type | framework.torch().nn.Module)
    return _parts_of(value) if is_open or _is_own_class(kind) else ()


def _given_parts_of(value: Any, scripts: set[int]) -> Iterator[object]:
    """Leaves out the places where a function could have put something itself."""
    kind = type(value)
    if kind is FunctionType:
        variables = _variables(value, id(value.__globals__) in scripts)
        assigned = _assigned_by(value, *_STORES_TO_VARIABLES)
        named = [each for name, each in variables.items() if name not in assigned]
        yield from named
        yield from _walk(named, _members_of) if _is_lambda(value) else ()
    elif kind is functools.partial:
        yield from (value.func, *_walk([value.args, value.keywords], _members_of))
    elif kind is MethodType:
        yield from (value.__func__, value.__self__)
    elif kind is BuiltinFunctionType:
        yield value.__self__
    elif issubclass(kind, tuple):
        yield from value
    elif issubclass(kind, framework.torch().nn.Module):
        yield from (*value.parameters(), *value.buffers())
    if _is_own_class(kind):
        yield from _attributes(value).values()


def _members_of(value: Any) -> Iterable[object]:
    """Of a bundle of arguments."""
    kind = type(value)
    if kind is SimpleNamespace or (dataclasses.is_dataclass(kind) and not callable(value)):
        return gc.get_referents(value)
    if kind is dict:
        return [each for key, each in value.items() if type(key) is str]
    return value if issubclass(kind, tuple | list) else ()


def _walk(roots: Iterable[object], parts_of: Callable[[Any], Iterable[object]]) -> Iterator[Any]:
    """The nearest first."""
    seen: dict[int, object] = {}
    waiting = collections.deque(roots)
    while waiting and len(seen) < _MAX_OBJECTS:
        value = waiting.popleft()
        if id(value) not in seen and type(value) not in (int, str, bytes):
            yield seen.setdefault(id(value), value)
            waiting.extend(itertools.islice(parts_of(value), _MAX_PARTS))


def _private_memory() -> list[range]:
    """An array may instead be mapped from a file, read-only or shared with other processes."""
    lines = (line.split() for line in Path("/proc/self/maps").read_bytes().splitlines())
    spans = (span.split(b"-") for span, access, *_ in lines if access[1::2] == b"wp")
    return [range(int(begin, 16), int(end, 16)) for begin, end in spans]


def unexpanded(tensor: Any) -> Any:
    """PyTorch refuses to write along a dimension that only repeats its values."""
    index = tuple(slice(None) if stride else slice(1) for stride in tensor.stride())
    return framework.detached(tensor)[index]


def _plain_view(array: Any) -> Any:
    """None unless it is plain memory."""
    torch = framework.torch()
    try:
        tensor = arrays.to_write(array, "an array")
    except Exception:  # Each library refuses DLPack in its own way.
        return None
    if type(tensor) not in (torch.Tensor, torch.nn.Parameter) or tensor.layout != torch.strided:
        return None
    if tensor.is_quantized or tensor.is_nested or tensor.is_meta or not tensor.numel():
        return None
    return unexpanded(tensor)


def views_of(values: Iterable[object]) -> list[Any]:
    """Of the arrays among them that can be written."""
    views = (view for view in map(_plain_view, filter(_is_array, values)) if view is not None)
    found = {(view.data_ptr(), view.shape, view.stride()): view for view in views}
    private = [] if all(view.is_cuda for view in found.values()) else _private_memory()
    return [
        view
        for view in found.values()
        if view.data_ptr()  # It is 0 once the storage is freed, as a sharded parameter's is.
        and (view.is_cuda or any(view.data_ptr() in span for span in private))
    ]


def can_write_all(given: list[Any]) -> bool:
    """False for a sparse tensor, say, or an array that is mapped from a file."""
    written = {view.data_ptr() for view in views_of(given)}
    views = (_plain_view(array) for array in given if 0 not in getattr(array, "shape", ()))
    return all(view is not None and view.data_ptr() in written for view in views)


def addresses(tensor: Any) -> range:
    last = sum((size - 1) * step for size, step in zip(tensor.shape, tensor.stride(), strict=True))
    return range(tensor.data_ptr(), tensor.data_ptr() + (last + 1) * tensor.element_size())


def tensors_of(function: object) -> list[Any]:
    return views_of(_walk([function], _parts_of))


def arrays_given_to(function: object) -> list[Any]:
    """Those that the script itself must have put there: in its variables and its own objects, in
    the arguments that a lambda or a partial passes on, and in a module's parameters and buffers."""
    scripts, frame = set(), inspect.currentframe()
    while frame := frame and frame.f_back:
        if not _is_installed(frame.f_code.co_filename):
            scripts.add(id(frame.f_globals))
    return list(filter(_is_array, _walk([function], lambda each: _given_parts_of(each, scripts))))


def _contents(value: Any) -> Iterable[object]:
    is_container = issubclass(type(value), list | set | dict | tuple | collections.deque)
    return gc.get_referents(value) if is_container else ()


def _holds_numbers(value: object) -> bool:
    """Of a container that can change. A number may be a result, or say that a buffer holds one."""
    held = (each for part in _walk([value], _contents) for each in _contents(part))
    return not issubclass(type(value), tuple) and not {bool, int, float}.isdisjoint(map(type, held))


def count_floats(function: object) -> int:
    """Of Python's own type, as a result is that item() gave."""
    return sum(type(each) is float for each in _walk([function], _own_parts_of))


def may_keep_state(function: object) -> bool:
    """Whether one call could leave something for the next, other than in a tensor."""
    values = list(_walk([function], _own_parts_of))
    functions = list(filter(_is_own_function, values))
    if type(function) is FunctionType and not functions:
        return True  # The script itself is installed, so its globals are not searched.
    named, assigned = set[str](), set[str]()
    for each in functions:
        stores = not _STORING_CALLS.isdisjoint(_names_in(each))
        if each.__code__.co_name.endswith("init__") or (_is_lambda(each) and not stores):
            continue
        variables = _variables(each, with_globals=True)
        if stores or _assigned_by(each, *_STORES_TO_VARIABLES) & variables.keys():
            return True
        if any(map(_holds_numbers, variables.values())):
            return True
        named.update(_names_in(each))
        assigned |= _assigned_by(each, "STORE_ATTR")
    for value in values:
        if type(value) is _CACHED_FUNCTION:
            held = _walk(gc.get_referents(value), _contents)
            if any(type(each) is float or _is_array(each) for each in held):
                return True
        attributes = _attributes(value)
        if any(
            name in assigned or _holds_numbers(attributes[name])
            for name in named & attributes.keys()
        ):
            return True
    return any(map(_is_native, values))
