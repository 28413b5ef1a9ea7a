"""The checks that need no reference, of what a timed call returns and the gradients that it leaves.

A gate compares two commits' outputs, which may be gigabytes in different processes. So each is
reduced to a few random projections, whose distance estimates the distance between the outputs.
"""

import itertools
import math
import sys
from collections.abc import Iterator
from typing import Any

from . import abi, arrays, framework
from .errors import Error
from .operator_steps import DEFAULT_NORMS
from .returned import settled

_MAX_OUTPUTS = 64
_PROJECTIONS = 32  # As in daemon/gate/outputs.h. The estimate's standard error is about an eighth.
_ROW = 2048
_CHUNK = 2048 * _ROW  # elements in fp64 at a time


def _as_tensor(value: Any) -> Any:
    """None for whatever has no values to check, such as a compiled kernel or a sparse tensor."""
    torch = framework.torch()
    if isinstance(value, float):
        return torch.tensor(value, dtype=torch.float32)
    if (numpy := sys.modules.get("numpy")) and isinstance(value, numpy.ndarray | numpy.generic):
        return framework.read_array(value) if value.dtype.kind in "fc" else None
    if not isinstance(value, torch.Tensor):
        return None
    try:
        if value.is_meta or value.is_nested or value.layout != torch.strided:
            return None
        return settled(value).detach()
    except torch.cuda.OutOfMemoryError:
        raise
    except Exception:  # A subclass may refuse to give its values, as a sharded or fake one does.
        return None


def _chunks(values: Any) -> Iterator[Any]:
    return (chunk.double() for chunk in values.reshape(-1).split(_CHUNK))


def _sketch(values: Any, tolerance: float) -> dict[str, Any]:
    torch = framework.torch()
    generator = torch.Generator().manual_seed(0)

    def signs(rows: int) -> Any:
        bits = torch.randint(2, (rows, _PROJECTIONS), generator=generator, device="cpu")
        return (2.0 * bits - 1).to(values.device, torch.float64)

    column_signs = signs(_ROW)
    sums, squares = column_signs.new_zeros(_PROJECTIONS), column_signs.new_zeros(())
    for chunk in _chunks(values):
        finite = chunk.nan_to_num(nan=0, posinf=1, neginf=-1).clamp(-1e100, 1e100)
        rows = torch.nn.functional.pad(finite, (0, -len(finite) % _ROW)).view(-1, _ROW)
        sums += ((rows @ column_signs) * signs(len(rows))).sum(0)
        squares += finite.square().sum()
    return {
        "elements": values.numel(),
        "norm": math.sqrt(squares.item()),
        "tolerance": tolerance,
        "projections": (sums / math.sqrt(_PROJECTIONS)).tolist(),
    }


def check(returned: object, gradients: list[object], sketch: bool) -> tuple[str | None, list[Any]]:
    """Gives a message if any output has NaN and, if asked, a sketch of each. Infinities are
    allowed, since masks produce them."""
    if "torch" not in sys.modules:
        return None, []
    named = {f"output{path}": value for path, value in arrays.flatten(returned).items()}
    named = dict(itertools.islice(named.items(), _MAX_OUTPUTS))
    named |= {f"grad_to_none[{i}].grad": each for i, each in enumerate(gradients[:_MAX_OUTPUTS])}
    sketches = []
    for name, value in named.items():
        if (tensor := _as_tensor(value)) is None or tensor.numel() == 0:
            continue
        values = arrays.comparable(tensor)
        try:
            dtype = list(abi.DTYPES)[framework.dtype_index(values.dtype)]
        except Error:
            continue
        if count := int(sum(chunk.isnan().sum() for chunk in _chunks(values))):
            return f"the first call gave NaN in {count} of {values.numel()} elements of {name}", []
        if sketch:
            own = arrays.default_tolerance(tensor)
            tolerance = (own.norm if own else DEFAULT_NORMS.get(dtype)) or 0
            sketches.append({"name": name} | _sketch(values, tolerance))
    return None, sketches
