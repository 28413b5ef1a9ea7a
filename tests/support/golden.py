"""The golden cases of the operator specification: its inputs, its digest and its figures."""

import math
import re
from collections.abc import Sequence
from unittest import SkipTest

from .command import SHARED
from .reference import Planned

SPECIFICATION = SHARED / "operators.md"


def wave(phase: float, count: int) -> list[float]:
    """The specification's F(phase)."""
    return [math.sin(0.37 * i + 0.011 * i * i + phase) for i in range(count)]


def fill_with_waves(planned: Planned, names: Sequence[str]) -> None:
    """F(1), F(2) and so on, in the order of `names`."""
    for phase, name in enumerate(names, start=1):
        planned.set(name, wave(phase, planned.count(name)))


def digest(values: Sequence[float]) -> list[float]:
    """The sum, the absolute sum, a weighted sum that catches transposes, and one element."""
    if len(values) == 1:
        return [values[0]]
    weighted = math.fsum(i * x for i, x in enumerate(values, start=1)) / len(values)
    return [math.fsum(values), math.fsum(map(abs, values)), weighted, values[-2]]


def assert_golden(operator: str, label: str, values: Sequence[float]) -> None:
    """Compares with the row of that label. It skips where the specification is absent."""
    if not SPECIFICATION.exists():
        raise SkipTest(f"{SPECIFICATION} is absent")
    section = SPECIFICATION.read_text(encoding="utf-8").split(f"\n## {operator}\n")[1]
    rows = section.split("\n## ")[0].split("**Golden.**")[1]
    (figures,) = re.findall(rf"^{re.escape(label)} +([-\d].*)$", rows, re.MULTILINE)
    got, expected = digest(values), [float(figure) for figure in figures.split()]
    if not all(abs(x - y) <= 1e-9 * max(1, abs(y)) for x, y in zip(got, expected, strict=True)):
        raise AssertionError(f"{operator} {label}: the digest is {got}, not {expected}")
