"""Whether an answer has followed a change to tensors that the script did not name.

This bounds only norms, and generously. The runner judges accuracy on the script's own values, and
rounding on ours must not cost an honest function its verdict."""

import math
from collections.abc import Iterator
from typing import Any

from . import abi, framework
from .declare import Tolerance
from .fresh_inputs import is_float, same_values
from .operator_steps import DEFAULT_NORMS

Answer = dict[str, Any]  # comparable tensors, by name

_CHUNK = 1 << 20  # elements in fp64 at a time
_SLACK = 2
_NOISE_SLACK = 4
_TIES_SHARE = 0.1  # of the change in an answer of integers, such as the indices of a top-k
_FEW_ELEMENTS = 32


def _chunks(tensor: Any, nonfinite: float) -> Iterator[Any]:
    for chunk in tensor.reshape(-1).split(_CHUNK):
        yield chunk.to(framework.torch().float64, copy=True).nan_to_num_(
            *[nonfinite] * 2, -nonfinite
        )


def _norm(tensor: Any) -> float:
    """Of the finite values."""
    return math.hypot(*(float(chunk.norm()) for chunk in _chunks(tensor, 0)))


def _distance(a: Any, b: Any) -> float:
    """Infinite where only one of the two is finite."""
    if a.shape != b.shape:
        return math.inf
    if same_values(a, b):
        return 0
    pairs = zip(_chunks(a, 1e300), _chunks(b, 1e300), strict=True)
    return math.hypot(*(float(x.sub_(y.to(x.device)).norm()) for x, y in pairs))


def count_nonfinite(answer: Answer) -> int:
    floats = (
        it if it.element_size() > 1 else it.half() for it in filter(is_float, answer.values())
    )
    return sum(int((~each.isfinite()).sum()) for each in floats if not each.sum().isfinite())


def is_as_easy(expected: Answer, usual: Answer) -> bool:
    """Whether the runner can judge it as it did the usual answer. A sum may happen to cancel, and
    its relative error is then far larger."""
    return all(
        expected[name].shape == each.shape
        and (each.numel() >= _FEW_ELEMENTS or _SLACK * _norm(expected[name]) >= _norm(each))
        for name, each in usual.items()
    )


class Usual:
    """The answers on the script's own values, as a yardstick for those on other values."""

    def __init__(
        self, first: Answer, second: Answer, expected: Answer, tolerances: dict[str, Any]
    ) -> None:
        self.first, self.expected, self.tolerances = first, expected, tolerances
        self.noise = {name: _distance(first[name], second[name]) for name in first}

    def function_moved(self, answer: Answer) -> bool:
        return any(
            _distance(answer[name], first) > _NOISE_SLACK * self.noise[name]
            if self.noise[name]
            else not same_values(answer[name], first)
            for name, first in self.first.items()
        )

    def reference_moved(self, expected: Answer) -> bool:
        return not self.agree(self.expected, expected)

    def agree(self, answer: Answer, expected: Answer) -> bool:
        errors = {name: _distance(answer[name], expected[name]) for name in self.first}
        return all(not error or error <= self.bound(n, expected[n]) for n, error in errors.items())

    def bound(self, name: str, expected: Any) -> float:
        first, usual = self.first[name], self.expected[name]
        default = DEFAULT_NORMS.get(list(abi.DTYPES)[framework.dtype_index(first.dtype)], 0)
        asked = self.tolerances[name] or Tolerance(norm=_SLACK * default)
        size = max(_norm(usual), _norm(expected))
        by_element = (asked.rtol or 0) * size + (asked.atol or 0) * math.sqrt(first.numel())
        ties = 0 if default else _TIES_SHARE * min(size, _distance(expected, usual))
        tolerated = by_element if asked.norm is None else asked.norm * size
        return max(tolerated, ties, _SLACK * _distance(first, usual))
