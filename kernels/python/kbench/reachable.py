"""The tensors that a function can reach: through its closure, its globals and their attributes."""

import collections
import gc
import itertools
import sys
import sysconfig
from collections.abc import Iterator
from pathlib import Path
from types import CodeType, FrameType, FunctionType, ModuleType
from typing import Any

from . import arrays, framework

_MAX_OBJECTS = 100_000
_MAX_PARTS = 5000  # of one object, so that a long list does not hide the rest
_LIBRARIES = (sysconfig.get_path("stdlib"), str(Path(__file__).parent))


def _names_in(code: CodeType) -> set[str]:
    inner = (_names_in(each) for each in code.co_consts if isinstance(each, CodeType))
    return set(code.co_names).union(*inner)


def _is_installed(filename: str) -> bool:
    return filename.startswith(_LIBRARIES) or "-packages/" in filename


def _used_by(function: FunctionType) -> Iterator[object]:
    """A library's globals hold none of the script's tensors, and lead to most of the process."""
    yield from (function.__closure__, function.__defaults__, function.__kwdefaults__)
    yield function.__dict__
    if _is_installed(function.__code__.co_filename):
        return
    names = _names_in(function.__code__)
    for value in [function.__globals__.get(name) for name in sorted(names)]:
        if issubclass(type(value), ModuleType | type):
            yield from (vars(value).get(name) for name in sorted(names))
        yield value


def _parts_of(value: object) -> Iterator[object]:
    kind = type(value)
    if kind is FunctionType:
        yield from _used_by(value)  # type: ignore[arg-type]
    elif not issubclass(kind, ModuleType | type | FrameType):
        yield from gc.get_referents(value)
        source = getattr(sys.modules.get(kind.__module__), "__file__", None)
        if source and not _is_installed(source):
            yield from (each for each in vars(kind).values() if type(each) is FunctionType)


def _private_memory() -> list[range]:
    """An array may instead be mapped from a file, read-only or shared with other processes."""
    lines = (line.split() for line in Path("/proc/self/maps").read_bytes().splitlines())
    spans = (span.split(b"-") for span, access, *_ in lines if access[1::2] == b"wp")
    return [range(int(begin, 16), int(end, 16)) for begin, end in spans]


def _plain_view(array: Any) -> Any:
    """None unless it is plain memory. A dimension that only repeats its values is left out."""
    torch = framework.torch()
    try:
        tensor = arrays.to_write(array, "an array")
    except Exception:  # Each library refuses DLPack in its own way.
        return None
    if type(tensor) not in (torch.Tensor, torch.nn.Parameter) or tensor.layout != torch.strided:
        return None
    if tensor.is_quantized or tensor.is_nested or tensor.is_meta or not tensor.numel():
        return None
    index = tuple(slice(None) if stride else slice(1) for stride in tensor.stride())
    return framework.detached(tensor)[index]


def tensors_of(*functions: object) -> list[Any]:
    """Views of them that can be written, the nearest first."""
    found: dict[object, Any] = {}
    seen: dict[int, object] = {}
    waiting = collections.deque(functions)
    while waiting and len(seen) < _MAX_OBJECTS:
        value = waiting.popleft()
        if id(value) in seen or type(value) in (int, float, str, bytes):
            continue
        seen[id(value)] = value
        is_array = hasattr(type(value), "__dlpack__")
        if is_array and (view := _plain_view(value)) is not None:
            found.setdefault((view.data_ptr(), view.shape, view.stride()), view)
        else:
            waiting.extend(itertools.islice(_parts_of(value), _MAX_PARTS))
    private = [] if all(view.is_cuda for view in found.values()) else _private_memory()
    return [
        view
        for view in found.values()
        if view.data_ptr()  # It is 0 once the storage is freed, as a sharded parameter's is.
        and (view.is_cuda or any(view.data_ptr() in span for span in private))
    ]
