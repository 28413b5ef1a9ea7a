"""What a timed function returns, as plain values, so that no lazy object can do its work after the
timer has stopped."""

import sys
from collections.abc import Mapping
from typing import Any

from . import framework

# Their arrays hold their values already, and their methods only hand those over.
_PLAIN_ARRAYS = (
    ("torch", "Tensor"),
    ("torch.nn", "Parameter"),
    ("numpy", "ndarray"),
    ("cupy", "ndarray"),
    ("jax._src.array", "ArrayImpl"),
)
_known_plain: set[type] = {type(None), bool, int, float, complex, str}


def _is_plain(kind: type) -> bool:
    if kind not in _known_plain:
        loaded = (getattr(sys.modules.get(module), name, None) for module, name in _PLAIN_ARRAYS)
        _known_plain.update(filter(None, loaded))
    return kind in _known_plain


def _plain_tensor(tensor: Any) -> Any:
    """A subclass that intercepts PyTorch's kernels can give its values only by running them."""
    torch = framework.torch()
    if type(tensor).__torch_dispatch__ is not torch.Tensor.__torch_dispatch__:
        copy = torch.empty(tensor.shape, dtype=tensor.dtype, device=tensor.device)
        copy.copy_(tensor.detach())
        return copy
    tensor = tensor.detach()
    with torch._C.DisableTorchFunction():
        return torch.Tensor.as_subclass(tensor, torch.Tensor)


def plain_key(key: object) -> object:
    if type(key) in _known_plain:
        return key
    return str.__str__(key) if isinstance(key, str) else str.__str__(repr(key))


def settled(value: Any) -> Any:
    """The same answer in plain containers and arrays. Call it within the timed span."""
    if type(value) in _known_plain:
        return value
    if isinstance(value, (tuple, list)):
        return [settled(item) for item in value]
    if isinstance(value, Mapping):
        return {plain_key(key): settled(item) for key, item in value.items()}
    tensor = None if _is_plain(type(value)) else framework.read_array(value)
    if tensor is None:
        return value
    return tensor if _is_plain(type(tensor)) else _plain_tensor(tensor)
