"""What a function given to kbench.bench returns, as tensors that the runner can compare."""

import dataclasses
import re
from collections.abc import Iterator, Mapping
from typing import Any

from . import abi, framework
from .declare import Tolerance
from .errors import Error
from .returned import plain_key

_FP4 = "float4_e2m1fn_x2"
_FP4_MAGNITUDES = (0, 0.5, 1, 1.5, 2, 3, 4, 6)

# PyTorch's dtypes that the runner lacks, and one of its own that holds every value.
_WIDER = {
    "bool": "uint8",
    "uint16": "int32",
    "uint32": "int64",
    "uint64": "int64",  # wraps around, which keeps equality
    "float8_e4m3fnuz": "float32",
    "float8_e5m2fnuz": "float32",
    "float8_e8m0fnu": "float32",
}
# One rounding, as for the runner's own 8-bit types. Scales in e8m0 are powers of two, and exact.
_TOLERANCES = {
    _FP4: Tolerance(norm=2**-2),
    "float8_e4m3fnuz": Tolerance(norm=2**-4),
    "float8_e5m2fnuz": Tolerance(norm=2**-3),
    "float8_e8m0fnu": Tolerance(atol=0),
}


def _dtype_name(tensor: Any) -> str:
    return str(tensor.dtype).removeprefix("torch.")


def _walk(value: object, path: str) -> Iterator[tuple[str, object]]:
    if isinstance(value, Mapping):
        for key, item in value.items():
            yield from _walk(item, f"{path}[{plain_key(key)!r}]")
    elif isinstance(value, tuple | list):
        for index, item in enumerate(value):
            yield from _walk(item, f"{path}[{index}]")
    elif dataclasses.is_dataclass(value) and not hasattr(value, "dtype"):
        for field in dataclasses.fields(value):
            yield from _walk(getattr(value, field.name, None), f"{path}.{field.name}")
    elif value is not None:
        yield path, value


def flatten(value: object) -> dict[str, object]:
    """Everything but None in nested tuples, lists, dicts and dataclasses, by a path such as
    `[0]['y']`. A value that is no tuple, list or dict counts as a tuple of one."""
    return dict(_walk(value if isinstance(value, Mapping | tuple | list) else (value,), ""))


def name_of(path: str, taken: Mapping[str, object]) -> str:
    """A tensor name that the runner accepts: `out0` for `[0]`, and `y.1` for `['y'][1]`."""
    name = ".".join(re.findall(r"\w+", path, re.ASCII))[:48]
    name = name if name[:1].isalpha() else f"out{name}"
    while name in taken:
        name += "_"
    return name


def to_read(value: object, what: str) -> Any:
    """A dense tensor with the values of an array or a number. It may be a copy."""
    torch = framework.torch()
    if isinstance(value, int | float | complex) and not hasattr(value, "dtype"):
        return torch.tensor(value)
    tensor = framework.read_array(value)
    if tensor is None:
        raise Error(f"{what} is a {type(value).__name__}, not a tensor, an array or a number")
    tensor = framework.detached(tensor)
    return tensor if tensor.layout == torch.strided else tensor.to_dense()


def to_write(value: object, what: str) -> Any:
    """A tensor over the same memory. PyTorch cannot copy or fill FP4, so that is seen as bytes."""
    tensor = framework.view_array(value)
    if tensor is None:
        raise Error(f"{what} must be a tensor, or an array with DLPack and no negative stride")
    return tensor.view(framework.torch().uint8) if _dtype_name(tensor) == _FP4 else tensor


def poison(tensor: Any, expected: Any) -> None:
    """Overwrites an output, so that an answer from an earlier call cannot pass."""
    if _dtype_name(tensor) == "bool":
        tensor.data.copy_(expected == 0)
    elif tensor.is_floating_point() or tensor.is_complex():
        tensor.data.fill_(float("nan"))
    else:
        tensor.data.fill_(0x5A)


def unpack_fp4(packed: Any) -> Any:
    """The two e2m1 values of each byte, low four bits first, along the last dimension."""
    torch = framework.torch()
    values = torch.tensor([*_FP4_MAGNITUDES, *(-each for each in _FP4_MAGNITUDES)])
    packed = torch.atleast_1d(packed)
    codes = torch.stack([packed & 15, packed >> 4], dim=-1).flatten(-2)
    return values.to(packed.device, torch.float16)[codes.long()]


def comparable(tensor: Any) -> Any:
    """The same values in a dtype of the runner's. A complex number becomes its two parts."""
    torch, dtype = framework.torch(), _dtype_name(tensor)
    if dtype == _FP4:
        return unpack_fp4(tensor.view(torch.uint8))
    if tensor.is_complex():
        return torch.view_as_real(tensor.resolve_conj())
    return tensor.to(getattr(torch, _WIDER[dtype])) if dtype in _WIDER else tensor


def shape_for_runner(tensor: Any) -> tuple[int, ...]:
    return tuple(tensor.shape) if tensor.dim() <= abi.KB_MAX_RANK else (tensor.numel(),)


def default_tolerance(tensor: Any) -> Tolerance | None:
    """None where comparable() keeps the precision, so that the default for its dtype applies."""
    return _TOLERANCES.get(_dtype_name(tensor))
